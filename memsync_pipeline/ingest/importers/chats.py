"""Chats. A person's turns become memories; the assistant's, the tools' and the system's go to the journal."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Memory, Skip, converted, first_of, owner_of, short_id
from memsync_pipeline.ingest.normalize.columns import value_at
from memsync_pipeline.ingest.normalize.values import as_id, dump_json, is_blank
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table, Turn
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.records import Speaker
from memsync_pipeline.store import Store

SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "model", "gpt", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
ROLE_KEYS = ("role", "role_type", "sender", "speaker", "author", "from")
CONVERSATION_IDS = ("conversation_id", "session_id", "thread_id", "chat_id")
_TIMES = ("created_at", "create_time", "timestamp", "createdAt", "created", "time", "date")
_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "audio_transcription")


class Said(NamedTuple):
    speaker: Speaker
    text: str
    id: object = None
    at: object = None


def matches(row: Row, table: Table) -> bool:
    if isinstance(row.get("mapping"), dict) or isinstance(row.get("chat_messages"), list):
        return isinstance(row.get("chat_messages"), list) or "current_node" in row or "create_time" in row
    messages = row.get("messages")
    return isinstance(messages, list) and any(isinstance(one, dict) and _speaker(one) for one in messages[:5])


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    keys = {key for row in table.peek() for key in row}
    name = "ChatGPT export" if "mapping" in keys else "Claude export" if "chat_messages" in keys else "Chats"
    columns = {"the person's turns": "text", "the others' turns": "journal"}
    yield converted(Source(table, "chat", columns=columns), name, options, lambda chat: _conversation(chat, options))


def _conversation(chat: Row, options: IngestOptions) -> Iterator[Memory]:
    messages = _current_branch(chat) if "mapping" in chat else first_of(chat, "chat_messages", "messages")
    if not isinstance(messages, list):
        raise InvalidInput("the chat has no list of `messages`. Correct it.")
    # Anthropic's API takes the system prompt beside the messages.
    turns = [
        turn for message in ({"role": "system", "content": chat.get("system")}, *messages) for turn in said(message)
    ]
    if not turns:
        raise Skip("of chats without any text.", {})
    # A chat without an id is known by its opening, which stays the same as it grows.
    opening = [turn.text for turn in turns if turn.speaker != "system"][:2]
    conversation = as_id(first_of(chat, *CONVERSATION_IDS, "id", "uuid") or digest(ascii(opening)).hex()[:16])
    about = {"conversation_title": first_of(chat, "title", "name")}
    about |= chat["metadata"] if isinstance(chat.get("metadata"), dict) else {}
    # A team's export from Claude holds the chats of several accounts.
    account = {"user_id": options.user or value_at(chat, ("account", "uuid"))}
    yield from chat_rows(turns, conversation, account | owner_of(chat) | {"created_at": first_of(chat, *_TIMES)}, about)


def chat_rows(turns: list[Said], conversation: str, shared: Row, metadata: Row) -> Iterator[Memory]:
    for position, turn in enumerate(turns):
        name = turn.id or digest(ascii((turn.at or position, turn.speaker, turn.text))).hex()[:12]
        row = {
            **shared,
            "id": short_id(f"{conversation}/{name}" + ("" if turn.speaker == "user" else f"/{turn.speaker}")),
            "text": turn.text,
            "created_at": turn.at or shared.get("created_at"),
            "metadata": {**metadata, "conversation_id": conversation},
        }
        yield row if turn.speaker == "user" else Turn(row, turn.speaker, conversation)


def _current_branch(chat: Row) -> list[Row]:
    """ChatGPT keeps every edit and retry in a tree. What the person last saw leads up to `current_node`."""
    nodes, messages = dict(chat["mapping"]), []
    name = chat.get("current_node") or next(reversed(nodes), None)
    while node := nodes.pop(name, None):
        if message := node.get("message"):
            # Custom instructions come in the user's role.
            hidden = value_at(message, ("content", "content_type")) == "user_editable_context"
            hidden = hidden or value_at(message, ("metadata", "is_visually_hidden_from_conversation"))
            messages.append(message | {"role": "system" if hidden else message["author"]["role"]})
        name = node.get("parent")
    return messages[::-1]


def _speaker(message: Row) -> Speaker | None:
    return SPEAKERS.get(str(first_of(message, *ROLE_KEYS, "type")).strip().lower())


def said(message: Row) -> Iterator[Said]:
    """A message's words, and apart from them the tool results that Anthropic's API puts in a user's message."""
    # Where it is not known who spoke, the words are not taken for the person's.
    speaker = _speaker(message) or "system"
    blocks = _blocks(first_of(message, "content", "parts", "value", "message"))
    words = [block["text"] for block in blocks if _is_text(block)] or [_plain(message.get("text"))]
    calls = [block for block in blocks if block.get("type") == "tool_use"]
    calls += _blocks([value_at(call, ["function"]) or call for call in message.get("tool_calls") or ()])
    words += [f"{call.get('name')}({_plain(first_of(call, 'arguments', 'input', 'args'))})" for call in calls]
    results = [_plain(block.get("content")) for block in blocks if block.get("type") == "tool_result"]
    spoken: dict[Speaker, list[str]] = {"tool": results, speaker: words + results * (speaker == "tool")}
    for who, parts in spoken.items():
        if text := "\n".join(parts).strip():
            yield Said(who, text, first_of(message, "id", "uuid"), first_of(message, *_TIMES))


def _blocks(content: Any) -> list[Row]:
    if isinstance(content, Mapping):
        content = content.get("parts", [content])
    parts = content if isinstance(content, list) else [] if is_blank(content) else [content]
    return [part if isinstance(part, Mapping) else {"text": str(part)} for part in parts if part]


def _is_text(block: Row) -> bool:
    return block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str)


def _plain(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(block["text"] for block in _blocks(value) if _is_text(block))
    return value if isinstance(value, str) else "" if value is None else dump_json(value)
