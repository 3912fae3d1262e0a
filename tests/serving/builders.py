"""Request bodies and small helpers for the servers' tests."""

import json
import time

RISK = "The supplier contract is at serious risk, and we may miss the launch deadline."
NO_SUCH_UUID = "00000000-0000-7000-8000-00000000dead"


def content(text):
    return {"blocks": [{"modality": "text", "format": "text/plain", "data": list(text.encode())}]}


def raw(text, **fields):
    usual = {"source": "conversation", "speaker": "user", "visibility": "normal", "secrecy_level": "public"}
    return usual | {"session_id": "s1", "content": content(text)} | fields


def add(http, text, **fields):
    return http.post("/memory/add", json={"text": text} | fields).raise_for_status().json()


def error(response):
    """The status and the code, from the envelope of the route's family."""
    body = response.json()
    assert body["request_id"] == response.headers["x-request-id"]
    return response.status_code, (body if response.url.path.startswith("/v1/") else body["error"])["code"]


def count(store, table, where="1 = 1"):
    with store.read() as db:
        return db.value(f"SELECT count(*) FROM {table} WHERE {where}")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


async def tool(client, name, /, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content[0].text
    return result.content[0].text if name == "why" else json.loads(result.content[0].text)
