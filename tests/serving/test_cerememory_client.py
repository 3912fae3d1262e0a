from datetime import UTC, datetime
from uuid import UUID

import cerememory
import pytest
from cerememory import types

from tests.serving.builders import NO_SUCH_UUID, RISK, content, raw

ALWAYS = {"start": datetime(2001, 1, 1, tzinfo=UTC), "end": datetime(2999, 1, 1, tzinfo=UTC)}


def text_of(record):
    return record.content.blocks[0].data.decode()


def test_a_record_is_stored_updated_recalled_and_forgotten(site):
    client = site.cerememory()
    assert (client.health().status, client.readiness().status) == ("ok", "ready")

    record_id = client.store("The cutover is on Tuesday.", store="semantic", metadata={"team": "ops"})
    client.encode_update(record_id, types.EncodeUpdateRequest(record_id=record_id, content=content(RISK)))

    record = client.get_record(record_id)
    assert (text_of(record), record.version, record.metadata) == (RISK, 2, {"team": "ops"})
    assert [hit.record.id for hit in client.recall("supplier")] == [record_id]
    assert client.recall("supplier", stores=["episodic"]) == client.recall("") == []
    assert len(client.recall_query(types.RecallQueryRequest(cue={"temporal": ALWAYS})).memories) == 1
    assert client.stats().records_by_store["semantic"] == client.stats().total_recall_count == 1
    with pytest.raises(cerememory.ForgetUnconfirmedError):
        client.forget(record_id, confirm=False)
    assert (client.forget(), client.forget(record_id, UUID(NO_SUCH_UUID))) == (0, 1)
    with pytest.raises(cerememory.RecordNotFoundError):
        client.get_record(record_id)


def test_a_record_of_either_family_is_read_through_the_other(site):
    why, memory = site.cerememory(), site.memorysync()
    encoded = why.store("The cutover is on Tuesday.")
    added = memory.add(RISK, metadata={"team": "legal"})

    (recalled,) = why.recall("supplier")
    (queried,) = memory.query("cutover").memories

    assert (text_of(recalled.record), recalled.record.metadata) == (RISK, added.metadata)
    memory.update(queried.id, metadata={"seen": True})
    assert why.get_record(encoded).metadata == {"seen": True}
    assert why.forget(recalled.record.id) == 1 and memory.query("supplier").memories == []


def test_a_batch_links_its_neighbours_and_the_graph_follows_them(site):
    client = site.cerememory()
    picture = {"blocks": [{"modality": "image", "format": "image/png", "data": [137, 80, 0, 255]}], "summary": "A plan"}
    records = [{"content": content("First step"), "context": {"source": "cli"}}, {"content": picture}]

    batch = client.encode_batch(types.EncodeBatchRequest(records=records, infer_associations=True))

    first, second = (result.record_id for result in batch.results)
    assert batch.associations_inferred == 2 and client.get_record(second).content.blocks[0].data == b"\x89P\x00\xff"
    assert client.get_record(first).metadata == {"_context": {"source": "cli"}}
    graph = client.recall_graph(types.RecallGraphRequest(center_id=first))
    assert {(edge.source, edge.target) for edge in graph.edges} == {(first, second), (second, first)}
    assert client.recall_graph(types.RecallGraphRequest(center_id=NO_SUCH_UUID)).nodes == []
    assert client.lifecycle_forget(types.ForgetRequest(temporal_range=ALWAYS, confirm=True)).records_deleted == 2


def test_the_journal_is_gated_and_dreamed_into_memories(site):
    client = site.cerememory()
    client.store_raw("We moved the cutover to Tuesday.", session_id="s1", topic_id="cutover")
    entries = [raw("The cutover needs a window.", topic_id="cutover")]
    entries.append(raw("The cutover password is swordfish.", topic_id="cutover", secrecy_level="secret"))
    client.encode_batch_store_raw(types.EncodeBatchStoreRawRequest(records=entries))

    assert len(client.recall_raw(query="cutover")) == 2
    assert len(client.recall_raw(session_id="s1", secrecy_levels=["secret"])) == 1
    assert [client.dream_tick().raw_records_processed for _ in range(2)] == [2, 0]
    summaries = site.memorysync().query("cutover").memories
    assert summaries and all(one.is_summary and "swordfish" not in one.text for one in summaries)
    assert len(client.recall_graph(types.RecallGraphRequest()).nodes) == len(summaries)


def test_an_archive_carries_records_and_meta_to_another_tenant(site):
    source, target = site.cerememory(), site.cerememory(key=site.key("globex", "gus"))
    body = {"content": content(RISK), "meta": {"intent": "Warn the team"}}
    record_id = site.http().post("/v1/encode", json=body).json()["record_id"]
    source.store_raw("Said aloud.", session_id="s1")
    archive = source.lifecycle_export(types.ExportRequest(include_raw_journal=True, encrypt=True, encryption_key="pw"))
    request = types.ImportRequest(archive_id=archive.archive_id, archive_data=archive.archive_data)

    with pytest.raises(cerememory.ImportConflictError):
        target.lifecycle_import(request)
    assert target.lifecycle_import(request.model_copy(update={"decryption_key": "pw"})).records_imported == 2

    copy = site.http("gus", site.key("globex")).get(f"/v1/introspect/record/{record_id}").json()
    assert copy["meta"]["intent"] == "Warn the team"
    with pytest.raises(cerememory.ValidationError, match="encryption_key"):
        source.lifecycle_export(types.ExportRequest(encrypt=True))


def test_errors_become_the_clients_own_exceptions(site):
    client = site.cerememory()

    with pytest.raises(cerememory.UnauthorizedError):
        site.cerememory(key="wrong").stats()
    with pytest.raises(cerememory.ModalityUnsupportedError):
        client.recall_query(types.RecallQueryRequest(cue={"embedding": [0.5]}))
    with pytest.raises(cerememory.CerememoryError, match="does not serve GET /v1/introspect/evolution"):
        client.introspect_evolution()
