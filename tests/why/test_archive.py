import hashlib
import itertools
import json
import uuid

import pytest
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import RELATIONS
from memsync_pipeline.store.memories import get_memory, store_memories
from memsync_pipeline.why.archive import DamagedArchive
from memsync_pipeline.why.archive.exporting import export_archive
from memsync_pipeline.why.archive.importing import import_archive
from memsync_pipeline.why.explain import inspect_record
from memsync_pipeline.why.journal import recall_entries, store_entries, store_entry
from memsync_pipeline.why.stats import record_stats

pytestmark = pytest.mark.first_pass

ADA = Scope("acme", "ada")
ONE, TWO = (f"00000000-0000-7000-8000-00000000000{n}" for n in (1, 2))
HI = {"blocks": [{"modality": "text", "format": "text/plain", "data": [104, 105]}]}
RAW = {
    "session_id": "s1",
    "source": "conversation",
    "speaker": "user",
    "visibility": "normal",
    "secrecy_level": "public",
}


def archive(*records, version="1.0", **header):
    body = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
    head = {"version": version, "timestamp": "2026-01-01T00:00:00Z", "record_count": len(records)} | header
    return json.dumps(head).encode() + b"\n" + body + b'{"checksum":"%s"}\n' % hashlib.sha256(body).hexdigest().encode()


def records(data):
    return [json.loads(line) for line in data.split(b"\n")[1:-2]]


def memory(**fields):
    return {"id": ONE, "store": "episodic", "content": HI} | fields


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\n\n"])
def test_the_reference_vector_imports(store, newline):
    edge = {"target_id": TWO, "relation": "derived_from"}
    meta = {"capture_status": "provided", "intent": "demo", "context_edges": [edge]}
    data = archive(
        {"kind": "memory_record", "data": memory(store="semantic", meta=meta)},
        {"kind": "raw_journal_record", "data": {"id": TWO, **RAW, "content": HI}},
        version="2.0",
    )
    assert b"4da03f440204784fe86d708b62b4f7bb0431e99761795fd08986aa42d001722b" in data

    counts = [import_archive(store, ADA, data.replace(b"\n", newline)).records_imported for _ in range(2)]

    assert counts == [2, 0]
    assert inspect_record(store, ADA, ONE)["meta"]["trigger"] is None
    assert inspect_record(store, ADA, TWO)["meta"]["capture_status"] == "legacy"


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


texts = st.text(max_size=12) | st.just("line\u2028break\r\n\x00")
names = st.text(st.characters(codec="utf-8", min_codepoint=33), min_size=1, max_size=5)
shares = st.floats(0, 1)
uuids = st.uuids(version=4).map(str)
times = st.integers(0, 99_999_999).map(lambda digits: f"2026-02-03T04:05:06.{digits:08}7Z")
values = st.recursive(st.none() | st.booleans() | st.integers() | shares | texts, st.lists, max_leaves=3)
objects = st.dictionaries(names, values, max_size=2)
unknown = {"unheard_of": values.filter(lambda value: value is not None)}


def some(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


def block(modality, data):
    fields = {"modality": st.just(modality), "format": st.sampled_from(["text/plain", "x/y"]), "data": data.map(list)}
    return some(fields, embedding=st.lists(shares, min_size=1, max_size=2), **unknown)


blocks = block("text", texts.map(str.encode)) | block("image", st.binary(max_size=4))
blocks |= block("structured", objects.map(lambda value: json.dumps(value).encode()))
contents = some({"blocks": st.lists(blocks, min_size=1, max_size=2)}, summary=texts)


def metas(ids):
    evidence = st.lists(some(record_id=ids, raw_record_id=ids, excerpt=texts, confidence=shares), max_size=2)
    edge = some({"target_id": ids}, source_id=ids, relation=st.sampled_from(RELATIONS), evidence=evidence)
    return some(
        capture_status=st.sampled_from(["provided", "inferred", "legacy", "unavailable"]),
        rationale=texts,
        evidence=evidence,
        context_edges=st.lists(edge, max_size=2),
        parent_meta_ids=st.lists(ids, max_size=2),
        captured_at=times,
        **unknown,
    )


shared = {"created_at": times, "updated_at": times, "metadata": objects | values, "meta": metas(uuids), **unknown}
association = {"target_id": uuids, "association_type": st.just("causal"), "weight": shares, "created_at": times}
memory_records = some(
    {"id": uuids, "store": st.sampled_from(["episodic", "working"]), "content": contents},
    last_accessed_at=times,
    access_count=st.integers(0, 9),
    version=st.integers(1, 9),
    fidelity=some(score=shares, stability=shares, last_decay_tick=times),
    emotion=some(joy=shares, valence=st.floats(-1, 1)),
    associations=st.lists(some(association), max_size=1),
    **shared,
)
raw_records = some(
    {key: st.just(value) for key, value in RAW.items()} | {"id": uuids, "content": contents},
    turn_id=texts,
    suppressed=st.booleans(),
    derived_memory_ids=st.lists(uuids, max_size=1),
    **shared,
)
tenants = (f"tenant-{number}" for number in itertools.count())
few_examples = settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck), database=None)


def assert_stable(store, first):
    copy = Scope(next(tenants))
    import_archive(store, copy, first)
    assert records(export_archive(store, copy, include_raw_journal=True).data) == records(first)
    return copy


@few_examples
@given(memory_records, raw_records)
def test_a_foreign_archive_loses_nothing_and_then_never_changes(store, curated, raw):
    scope = Scope(next(tenants), "ada")
    sent = [{"kind": "memory_record", "data": curated}, {"kind": "raw_journal_record", "data": raw}]

    import_archive(store, scope, archive(*sent, version="2.0"))
    first = export_archive(store, scope, include_raw_journal=True).data

    assert contains(records(first), sent)
    assert_stable(store, first)


@few_examples
@given(
    some(
        {"content": contents},
        id=names,
        meta=metas(names),
        importance=shares,
        topic=names,
        tags=st.lists(texts),
        extra=objects,
    ),
    some({"content": contents, "session_id": st.just("s")}, id=names, meta=metas(names), metadata=objects),
)
def test_export_import_and_export_again_gives_equal_records(store, new, entry):
    tenant = next(tenants)
    [written] = store_memories(store, Scope(tenant, "ada"), [new])
    store_entries(store, Scope(tenant, "bob"), [entry])

    copy = assert_stable(store, export_archive(store, Scope(tenant), include_raw_journal=True).data)

    ours = {"memory_id": 0, "tenant_id": "", "updated_at": None}
    assert get_memory(store, copy, written.memory.uuid).to_json() | ours == written.memory.to_json() | ours


def test_an_export_names_every_target_by_uuid_and_keeps_undated_rows_undated(store, put, sql, standings):
    sql("INSERT INTO memories (tenant_id, user_id, source_id, text) VALUES ('acme', 'ada', 'old', 'Undated')")
    put("new", chose_over="old", derived_from="later")

    data = export_archive(store, ADA).data
    import_archive(store, Scope("copy"), data)

    old, new = records(data)
    assert json.loads(data.split(b"\n")[0])["version"] == "1.0"
    assert [str(uuid.UUID(edge["target_id"])) == old["id"] for edge in new["meta"]["context_edges"]] == [True, False]
    assert get_memory(store, Scope("copy", "ada"), "old").created_at is None
    assert get_memory(store, Scope("copy", "ada"), "new").meta["context_edges"][1]["target_id"] == "later"
    assert standings("copy") == {"new": "holds"}


def test_a_tenants_copy_exports_to_the_same_checksum(store, put):
    for number, user in enumerate(["bob", "ada", "bob", "ada"]):
        put(f"m{number}", user=user, derived_from="m0")
    first = export_archive(store, ADA.tenant)

    import_archive(store, Scope("copy"), first.data)

    assert export_archive(store, Scope("copy")).checksum == first.checksum


def test_encryption_follows_the_published_recipe(store, put):
    put("a", "heron")

    data = export_archive(store, ADA, key="pässword").data

    base = Argon2id(salt=b"cerememory-archive-v2", length=32, iterations=3, lanes=1, memory_cost=65536)
    salted = hashlib.sha256(data[:16] + base.derive("pässword".encode())).digest()
    cipher = ChaCha20Poly1305(hashlib.sha256(salted + b"cerememory-archive-key-v2" + b"\x01").digest())
    assert records(cipher.decrypt(data[16:28], data[28:], None)) == records(export_archive(store, ADA).data)
    for key in (None, "wrong"):
        with pytest.raises(DamagedArchive, match="key"):
            import_archive(store, Scope("copy"), data, key=key)
    assert import_archive(store, Scope("copy"), data, key="pässword").added == 1


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "header"),
        (archive(memory())[:-30], "cut short"),
        (archive(memory()).replace(b"104", b"105", 1), "checksum"),
        (archive(memory(), record_count=2), "record_count"),
        (archive(memory(), version="3.0"), "version"),
        (archive(memory(), memory()), "Line 3"),
        (archive(memory(), memory(id=TWO, meta={"confidence": 2})), "Line 3: meta.confidence"),
        (archive(memory(), memory(id=TWO, meta={"schema_version": 0})), "schema_version"),
        (archive(memory(content={"blocks": [HI["blocks"][0] | {"data": "aGk="}]})), r"content.blocks\[0\].data"),
        (archive(memory(), version="2.0"), "kind"),
    ],
    ids=range(10),
)
def test_a_damaged_archive_is_refused_whole(store, put, data, problem):
    put("mine")

    with pytest.raises(DamagedArchive, match=problem):
        import_archive(store, ADA, data, strategy="replace")

    assert record_stats(store, ADA)["total_records"] == 1


@pytest.mark.parametrize(
    ("resolution", "nanosecond", "wins"),
    [("keep_newer", 3, True), ("keep_newer", 2, False), ("keep_existing", 3, False), ("keep_imported", 1, True)],
)
def test_conflicts(store, resolution, nanosecond, wins):
    import_archive(store, ADA, archive(memory(updated_at="2026-01-01T00:00:00.000000002Z")))
    later = archive(memory(updated_at=f"2026-01-01T00:00:00.00000000{nanosecond}Z", store="working"))

    import_archive(store, ADA, later, conflict_resolution=resolution)

    assert (get_memory(store, ADA, ONE).store == "working") == wins


def test_a_users_import_touches_no_other_user_whatever_the_archive_says(store, put):
    put("mine")
    store_entry(store, ADA, {"session_id": "s", "text": "heron"})
    bobs = put("his", user="bob")
    data = archive(memory(id=bobs.uuid, memsync={"user_id": "bob"}), memsync_user_id="bob")

    result = import_archive(store, ADA, data, strategy="replace")

    assert (result.added, result.deleted) == (1, 2)
    assert get_memory(store, Scope("acme", "bob"), "his") == bobs
    assert recall_entries(store, ADA, "heron").hits == []
