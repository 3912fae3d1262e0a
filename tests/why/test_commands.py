import io
import json
import stat

import pytest


def as_json(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_from_a_stored_reason_to_a_risk_and_back(memsync):
    owner = ("--tenant", "acme", "--user", "ada")
    meta = {"alternatives": [{"option": "Full suite"}], "edges": [{"relation": "DerivedFrom", "target_id": "runners"}]}
    memsync("store", "CI has two runners", "--id", "runners", *owner)
    uuid = memsync("store", "Run smoke tests \x1b[2J", "--meta-json", json.dumps(meta), *owner).stdout.strip()

    [hit] = as_json(memsync("recall", "the full suite", "--tenant", "acme", "--json"))
    assert (hit["source_id"], hit["memory_id"], hit["field"]) == (uuid, 2, "meta.alternatives[0]")
    assert as_json(memsync("graph", uuid, *owner))["meta_edges"][0]["target_ref"] == "runners"
    assert memsync("graph", "--format", "mermaid", *owner).stdout.count("-->|derived_from|") == 1

    assert memsync("update", "runners", "CI has nine runners", *owner).returncode == 0
    [risk] = as_json(memsync("show", *owner, "--json"))["risks"]
    assert risk["text"].endswith("“CI has nine runners”, which has since been edited to say this.")
    tree = memsync("why", risk["id"]).stdout
    assert "[undermined]" in tree and "[edited since]: CI has nine runners" in tree and "\x1b" not in tree

    assert memsync("forget", "runners", *owner).returncode == 2
    assert as_json(memsync("inspect", "runners", *owner))["text"] == "CI has nine runners"
    assert as_json(memsync("forget", "runners", "--confirm", "--json", *owner))["records_deleted"] == 1
    assert memsync("inspect", "runners", *owner).returncode == 1


def test_from_the_journal_through_a_dream_to_an_encrypted_archive(memsync, tmp_path, monkeypatch):
    memsync("store-raw", "The cutover moved", "--session-id", "s")
    memsync("store-raw", "The password is quokka", "--session-id", "s", "--secrecy-level", "secret")
    path = tmp_path / "all.cma"

    assert as_json(memsync("recall-raw", "quokka", "--json")) == []
    assert "quokka" in memsync("recall-raw", "quokka", "--secrecy-levels", "public,secret").stdout
    assert as_json(memsync("dream-tick", "--json"))["episodic_summaries_created"] == 1
    memsync("export", "--output", path, "--include-raw-journal", "--encrypt", "--encryption-key", "open sesame")
    monkeypatch.setattr("sys.stdin", io.StringIO("open sesame\n"))

    assert as_json(memsync("import", path, "--tenant", "copy", "--decryption-key-stdin", "--json"))["added"] == 3
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_mistyped_tenant_does_not_overwrite_a_backup(memsync, tmp_path):
    (tmp_path / "backup.cma").write_text("precious")

    assert memsync("export", "--tenant", "typo", "--output", tmp_path / "backup.cma").returncode == 1
    assert (tmp_path / "backup.cma").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("store", "x", "--meta-json", '{"confidence": 3}'), 1, "meta.confidence"),
        (("store", "x", "--meta-json", "{"), 1, "not JSON"),
        (("store", "  "), 1, "text is blank"),
        (("store", "x", "--embedding", "1,a"), 1, "embedding[1]"),
        (("store-raw", "x", "--session-id", " "), 1, "session_id"),
        (("update", "a"), 2, "nothing to change"),
        (("why", "nothing"), 1, "no record"),
        (("recall-raw", "--secrecy-levels", "top"), 2, "sensitive"),
        (("export", "--encrypt"), 2, "--encrypt needs"),
        (("import", "absent.cma"), 1, "absent.cma"),
    ],
)
def test_bad_input_gets_a_clear_error(memsync, arguments, status, message):
    result = memsync(*arguments)

    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
