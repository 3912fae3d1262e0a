import subprocess
import sys
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2

import memsync_pipeline
from memsync_pipeline.interfaces.grpc_api import memsync_pb2 as pb
from memsync_pipeline.interfaces.grpc_api.memsync_pb2_grpc import EncodeStub, RecallStub
from memsync_pipeline.model.why.meta import CAPTURE_STATUSES, RELATIONS, Alternative, MetaEdge, MetaEvidence, MetaMemory
from tests.serving.builders import RISK, count

Status = grpc.StatusCode


@pytest.fixture
def site(start):
    return start(grpc_port=0)


def refusal(call, request, metadata):
    with pytest.raises(grpc.RpcError) as raised:
        call(request, metadata=metadata)
    return raised.value.code(), raised.value.details()


def test_records_are_stored_updated_and_recalled(site):
    encode, recall = EncodeStub(site.channel()), RecallStub(site.channel())
    ana = [("authorization", f"Bearer {site.key()}"), ("x-end-user-id-bin", "Zoë".encode())]
    picture = pb.Content(blocks=[pb.Block(modality="image", format="image/png", data=b"\x89\x00")], summary="A chart")
    records = [pb.StoreRequest(text="Sales fell.", importance=0), pb.StoreRequest(content=picture, emotion={"joy": 1})]

    fact, chart = encode.Batch(pb.BatchRequest(records=records, infer_associations=True), metadata=ana).results
    edge = pb.MetaEdge(target_id=fact.record_id, relation=pb.RELATION_CAUSED_BY, confidence=0)
    meta = pb.MetaMemory(decision="Cut prices", context_edges=[edge])
    decision = encode.Store(pb.StoreRequest(text="We cut prices.", meta=meta, metadata_json='{"n": 1}'), metadata=ana)
    updated = encode.Update(pb.UpdateRequest(record_id=fact.record_id, text="Sales rose."), metadata=ana)

    assert list(updated.changed_fields) == ["text"]
    (hit,) = recall.Query(pb.QueryRequest(text="prices"), metadata=ana).memories
    assert (hit.record.text, hit.record.metadata_json) == ("We cut prices.", '{"n":1}')
    assert list(hit.record.meta.context_edges) == [edge] and not hit.record.meta.HasField("confidence")
    (hit,) = recall.Query(pb.QueryRequest(text="chart"), metadata=ana).memories
    assert (hit.record.id, hit.record.content, dict(hit.record.emotion)) == (chart.record_id, picture, {"joy": 1})
    graph = recall.Graph(pb.GraphRequest(center_id=decision.record_id, include_meta=True), metadata=ana)
    assert (graph.total_nodes, graph.nodes[0].standing) == (3, "undermined")
    assert [(one.source_id, one.target_id) for one in graph.meta_edges] == [(decision.record_id, fact.record_id)]
    assert site.http("Zoë").get(f"/memory/{fact.memory_id}").json()["importance"] == 0


def test_journal_entries_are_stored_and_gated(site):
    encode, recall = EncodeStub(site.channel()), RecallStub(site.channel())

    encode.StoreRaw(pb.StoreRawRequest(session_id="s1", text="Said aloud.", meta=pb.MetaMemory(intent="Brief")))
    encode.BatchRaw(
        pb.BatchRawRequest(records=[pb.StoreRawRequest(session_id="s1", text="Hush.", visibility="sealed")])
    )

    (entry,) = recall.Raw(pb.RawRequest(session_id="s1")).records
    assert (entry.text, entry.speaker, entry.meta.intent) == ("Said aloud.", "user", "Brief")
    assert recall.Raw(pb.RawRequest(include_sealed=True)).total_candidates == 2


def test_keys_and_limits_hold_as_they_do_over_http(site):
    encode, recall = EncodeStub(site.channel()), RecallStub(site.channel())
    ana = [("x-api-key", site.key(user="ana"))]
    stored = encode.Store(pb.StoreRequest(text=RISK), metadata=ana)
    encode.StoreRaw(pb.StoreRawRequest(session_id="s1", text=RISK), metadata=ana)

    for service in pb.DESCRIPTOR.services_by_name.values():
        for method in service.methods:
            call = site.channel().unary_unary(f"/{service.full_name}/{method.name}")
            assert refusal(call, b"", [])[0] == Status.UNAUTHENTICATED
            assert refusal(call, b"", [*ana, ("x-end-user-id", "ben")])[0] == Status.PERMISSION_DENIED
            assert refusal(call, b"\xff\xff", ana)[0] == Status.INVALID_ARGUMENT
    for key in (site.key("globex", "ana"), site.key("acme", "ben")):
        other = [("x-api-key", key)]
        assert (
            refusal(encode.Update, pb.UpdateRequest(record_id=stored.record_id, text="x"), other)[0] == Status.NOT_FOUND
        )
        assert not recall.Query(pb.QueryRequest(text="supplier"), metadata=other).memories
        assert not recall.Raw(pb.RawRequest(), metadata=other).records
        assert not recall.Graph(pb.GraphRequest(center_id=stored.record_id), metadata=other).nodes
    for call, request, named in [
        (encode.Store, pb.StoreRequest(), "content"),
        (encode.Store, pb.StoreRequest(text="x" * 100_001), "100,000"),
        (encode.Store, pb.StoreRequest(text="x", meta=pb.MetaMemory(confidence=float("nan"))), "meta.confidence"),
        (encode.Store, pb.StoreRequest(text="x", meta=pb.MetaMemory(capture_status=99)), "capture_status"),
        (encode.Store, pb.StoreRequest(text="x", metadata_json="[1]"), "metadata_json"),
        (encode.Batch, pb.BatchRequest(records=[pb.StoreRequest(text="x")] * 1001), "1000"),
        (recall.Graph, pb.GraphRequest(depth=11), "depth"),
    ]:
        code, details = refusal(call, request, ana)
        assert code == Status.INVALID_ARGUMENT and named in details, details
    assert count(site.store, "memories") == 1


def test_the_typed_meta_has_every_field_and_value_of_the_json():
    shapes = {pb.MetaMemory: MetaMemory, pb.MetaEdge: MetaEdge, pb.Evidence: MetaEvidence, pb.Alternative: Alternative}

    for message, model in shapes.items():
        assert list(message.DESCRIPTOR.fields_by_name) == [*model.model_fields, "extra_json"]
    assert pb.Relation.keys()[1:] == [f"RELATION_{name.upper()}" for name in RELATIONS]
    assert pb.CaptureStatus.keys()[1:] == [f"CAPTURE_STATUS_{name.upper()}" for name in CAPTURE_STATUSES]


def test_the_committed_stubs_match_the_proto(tmp_path):
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", f"-o{tmp_path / 'set'}", pb.DESCRIPTOR.name]
    subprocess.run(command, cwd=Path(memsync_pipeline.__file__).parents[1], check=True)

    (fresh,) = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for message in fresh.message_type:
        for field in [*message.field, *(field for inner in message.nested_type for field in inner.field)]:
            field.ClearField("json_name")  # the stubs leave out what can be derived
    assert fresh == descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)
    with grpc.insecure_channel("127.0.0.1:0") as unused:
        for stub, service in zip((EncodeStub, RecallStub), fresh.service, strict=True):
            assert list(vars(stub(unused))) == [method.name for method in service.method]
