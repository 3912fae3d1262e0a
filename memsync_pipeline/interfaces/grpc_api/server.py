"""The gRPC services, on the same calls and keys as HTTP."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.interfaces.failures import failure_of
from memsync_pipeline.interfaces.grpc_api import memsync_pb2
from memsync_pipeline.interfaces.grpc_api.messages import fill, to_json
from memsync_pipeline.interfaces.serving.access import identify, is_loopback, only_on_loopback, secret_in
from memsync_pipeline.interfaces.serving.errors import ProjectNamed
from memsync_pipeline.interfaces.serving.limits import check_request
from memsync_pipeline.interfaces.why_plane import calls, requests
from memsync_pipeline.interfaces.why_plane.replies import Reply
from memsync_pipeline.model.fields import validated
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Store

WORKERS = 16

Fields = dict[str, Any]
Call = Callable[[Store, Scope, Fields], Reply]


def _store_raw(store: Store, user: Scope, fields: Fields) -> Reply:
    return calls.encode_raw(store, user, validated(requests.StoreRawRequest, requests.RAW_DEFAULTS | fields))


def _batch_raw(store: Store, user: Scope, fields: Fields) -> Reply:
    records = [requests.RAW_DEFAULTS | record for record in fields.get("records", ())]
    return calls.encode_raw_batch(store, user, validated(requests.BatchRawRequest, {"records": records}))


def _batch(store: Store, user: Scope, fields: Fields) -> Reply:
    return calls.encode_batch(store, user, validated(requests.BatchRequest, {"records": []} | fields))


def _update(store: Store, user: Scope, fields: Fields) -> Reply:
    return calls.update(store, user, fields.get("record_id", ""), validated(requests.UpdateRequest, fields))


def _query(store: Store, user: Scope, fields: Fields) -> Reply:
    cue = {name: fields.pop(name, None) for name in ("text", "temporal")}
    return calls.recall(store, user, validated(requests.RecallRequest, fields | {"cue": cue}))


_CALLS: dict[str, Call] = {
    "Store": lambda store, user, fields: calls.encode(store, user, validated(requests.StoreRequest, fields)),
    "Batch": _batch,
    "Update": _update,
    "StoreRaw": _store_raw,
    "BatchRaw": _batch_raw,
    "Query": _query,
    "Raw": lambda store, user, fields: calls.recall_raw(store, user, validated(requests.RecallRawRequest, fields)),
    "Graph": lambda store, user, fields: calls.recall_graph(store, user, validated(requests.GraphRequest, fields)),
}


def _user(store: Store, context: grpc.ServicerContext, keyless_tenant: str) -> Scope:
    pairs = list(context.invocation_metadata())
    headers = dict(pairs)
    names = {_text(value) for key, value in pairs if key in ("x-end-user-id", "x-end-user-id-bin")}
    if len(names) > 1:
        raise InvalidInput("x-end-user-id is given twice, with different users. Send it once.")
    secret = secret_in(headers.get("x-api-key"), headers.get("authorization"))
    caller = identify(store, secret, next(iter(names), None), keyless_tenant)
    peer_host = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
    if not caller.has_key and not is_loopback(peer_host):
        raise only_on_loopback("this call comes from another")
    if "x-project-id" in headers:
        raise ProjectNamed
    return caller.user(or_default=True)


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def _handler(store: Store, method: Any, keyless_tenant: str) -> Any:
    call = _CALLS[method.name]
    request_type, reply_type = GetMessageClass(method.input_type), GetMessageClass(method.output_type)

    def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            user = _user(store, context, keyless_tenant)
            try:
                fields = to_json(request_type.FromString(request))
            except DecodeError:
                raise InvalidInput(f"The message is not a {method.input_type.name}. Use memsync.proto.") from None
            check_request(fields)
            return fill(reply_type(), call(store, user, fields)).SerializeToString()
        except Exception as error:
            codes, message = failure_of(error)
            context.set_code(grpc.StatusCode[codes.grpc_status])
            context.set_details(message[:600])  # clients drop a reply whose trailers are long
            return b""

    return grpc.unary_unary_rpc_method_handler(handle)


def start_server(store: Store, host: str, port: int, keyless_tenant: str) -> tuple[grpc.Server, int]:
    options = [
        ("grpc.max_receive_message_length", store.settings.max_request_bytes),
        ("grpc.so_reuseport", 0),  # or a second server would quietly take half of the first one's calls
    ]
    server = grpc.server(ThreadPoolExecutor(WORKERS, "grpc"), options=options)
    for service in memsync_pb2.DESCRIPTOR.services_by_name.values():
        handlers = {method.name: _handler(store, method, keyless_tenant) for method in service.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    try:
        bound_port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError:
        raise InvalidInput(f"Cannot listen on {host} port {port}. Choose another --grpc-port.") from None
    server.start()
    return server, bound_port
