import re

from memsync_pipeline.interfaces.http import memory_routes
from tests.serving.builders import NO_SUCH_UUID, RISK, add, content, count, error, raw

JSON = {"Content-Type": "application/json"}
INVALID, INVALID_V1, TOO_LARGE = (422, "VALIDATION_ERROR"), (400, "VALIDATION_ERROR"), (413, "CONTENT_TOO_LARGE")


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


def test_each_limit_is_refused_in_its_familys_envelope_and_nothing_is_stored(site):
    http, note = site.http(), {"content": content("A note.")}
    image = {"modality": "spatial", "format": "x", "data": [0] * (2**20 + 1)}

    for path, body, expected, named in [
        ("/memory/add", {"text": "x" * 100_001}, TOO_LARGE, "100,000"),
        ("/memory/add", {"text": RISK, "metadata": {"a": "x" * 2**18}}, TOO_LARGE, "metadata"),
        ("/memory/add", {"text": RISK, "meta": {"intent": "x" * 2**18}}, TOO_LARGE, "meta"),
        ("/memory/add", {"text": RISK, "metadata": nested(32)}, INVALID, "32 levels"),
        ("/memory/add", {"text": RISK, "meta": {"confidence": 7}}, INVALID, "meta.confidence"),
        ("/memory/add", {"text": RISK, "ttl_minutes": 5}, INVALID, "ttl_minutes"),
        ("/memory/add", {"text": "a\x00b, and more"}, INVALID, "NUL"),
        ("/memory/bulk-add", {"items": [{"text": RISK}] * 51}, INVALID, "50"),
        ("/memory/batch-update", {"items": [{"memory_id": n + 1, "tags": []} for n in range(101)]}, INVALID, "100"),
        ("/memory/query", {"query": "x" * 100_001}, TOO_LARGE, "100,000"),
        ("/v1/encode", {"content": {"blocks": [image]}}, TOO_LARGE, "1 MiB"),
        ("/v1/encode", {"content": {"blocks": content("x" * 600_000)["blocks"] * 2}}, TOO_LARGE, "1 MiB"),
        ("/v1/encode", {"content": content("x") | {"summary": "x" * 100_001}}, TOO_LARGE, "summary"),
        ("/v1/encode/raw", raw("x", content={"blocks": [{}] * 101}), INVALID_V1, "at most 100."),
        ("/v1/encode/batch", {"records": [nested(32)] * 1001}, INVALID_V1, "at most 1000"),
        ("/v1/encode", note | {"metadata": nested(32)}, INVALID_V1, "32 levels"),
        ("/v1/encode/batch", {"records": [note] * 1001}, INVALID_V1, "1000"),
        ("/v1/encode/batch", {"records": [note, note | {"meta": {"goals": 1}}]}, INVALID_V1, "records[1].meta.goals"),
        ("/v1/encode/raw/batch", {"records": [raw("Said.")] * 1001}, INVALID_V1, "1000"),
        ("/v1/recall/graph", {"depth": 11}, INVALID_V1, "depth"),
        ("/v1/recall/query", {"cue": {"text": "x"}, "limit": 1001}, INVALID_V1, "limit"),
    ]:
        response = http.post(path, json=body)
        assert error(response) == expected and named in response.text, (path, response.text)

    assert count(site.store, "memories") == count(site.store, "journal") == 0
    assert add(http, "word " * 20_000, metadata=nested(31))["metadata"] == nested(31)


def test_blank_content_is_refused_unless_a_picture_or_a_summary_goes_with_it(site):
    http, blank = site.http(), content(" \n")
    picture = {"modality": "image", "format": "image/png", "data": [137]}
    kept = [blank | {"summary": "A note."}, {"blocks": [*blank["blocks"], picture]}]
    [record_id, _] = [http.post("/v1/encode", json={"content": one}).json()["record_id"] for one in kept]

    for response in (
        http.post("/v1/encode", json={"content": blank}),
        http.post("/v1/encode/batch", json={"records": [{"content": content("")}]}),
        http.post("/v1/encode/raw", json=raw(" ")),
        http.patch(f"/v1/encode/{record_id}", json={"content": blank}),
    ):
        assert error(response) == INVALID_V1 and "content is blank" in response.text, response.text

    assert (count(site.store, "memories"), count(site.store, "journal")) == (2, 0)


def test_a_body_over_the_limit_is_refused_with_or_without_a_declared_length(start):
    http = start(max_request_bytes=1024).http()
    body = b'{"text": "' + b"x" * 2000 + b'"}'

    assert error(http.post("/memory/add", content=body, headers=JSON)) == TOO_LARGE
    assert error(http.post("/v1/encode", content=iter([body[:900], body[900:]]), headers=JSON)) == TOO_LARGE
    assert error(http.post("/v1/lifecycle/import", json={"archive_id": "a", "archive_data": [1] * 2000}))[0] == 409


def test_what_is_not_sound_json_is_refused(site):
    http = site.http()

    for body in (
        b"",
        b"{",
        b"null",
        b"[]",
        b'{"text": "\xff"}',
        b'{"text": "\\ud800 alone"}',
        b'{"text": "A fine note.", "metadata": {"n": NaN}}',
        b'{"text": "A fine note.", "metadata": {"n": 1e999}}',
        b'{"text": "A fine note.", "importance": ' + b"9" * 5000 + b"}",
        b"[" * 100_000,
    ):
        assert error(http.post("/memory/add", content=body, headers=JSON)) == INVALID, body[:60]
        assert error(http.post("/v1/encode", content=body, headers=JSON)) == INVALID_V1, body[:60]
    assert error(http.post("/memory/add", data={"text": RISK})) == (415, "VALIDATION_ERROR")
    assert [http.get(f"/memory/{name}").status_code for name in (0, 2**70, "9" * 5000, "abc")] == [422, 404, 404, 404]
    assert error(http.get("/v1/introspect/record/abc")) == INVALID_V1
    assert error(http.get(f"/v1/introspect/record/{NO_SUCH_UUID}")) == (404, "RECORD_NOT_FOUND")
    assert error(site.http("u" * 201).get("/memory/export")) == INVALID


def test_a_fault_of_the_servers_quotes_no_memory_in_its_reply_or_its_log(site, monkeypatch, capsys):
    from memsync_pipeline.operations.logs import configure_logging

    def broken(_db, _user, new, **_):
        raise KeyError(new.text)

    monkeypatch.setattr("logging.root.handlers", [])
    configure_logging(site.store.settings)
    monkeypatch.setattr(memory_routes, "add_memory", broken)

    response = site.http().post("/memory/add", json={"text": RISK})

    log = capsys.readouterr().err
    assert error(response) == (500, "INTERNAL_ERROR") and "KeyError" in log
    assert "supplier" not in response.text + log


def test_the_openapi_page_loads_nothing_from_another_host(site):
    http = site.bare()
    site.key()

    page = http.get("/docs").text

    addresses = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(addresses) >= 3 and "://" not in page and '"validatorUrl": null' in page
    assert all(address.startswith("/") and http.get(address).is_success for address in addresses)
