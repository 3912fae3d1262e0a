"""Chats. A person's turns become memories; the assistant's, the tools' and the system's go to the journal."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.importers.conversion import Memory, Skip, converted, first_of, owner_of, short_id
from memsync_pipeline.ingest.normalize.columns import find_column, has_field, value_at
from memsync_pipeline.ingest.normalize.values import as_id, dump_json, is_blank, load_json
from memsync_pipeline.ingest.options import IngestOptions
from memsync_pipeline.ingest.source import Row, Source, Table, Turn
from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.why.records import Speaker
from memsync_pipeline.store import Store

SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("user", "human", "customer", "prompter", "visitor"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "chatbot", "model", "gpt", "chatgpt", "claude", "agent"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "tool_call", "tool_use", "tool_result", "tool_return", "ipython"), "tool"),
}
ROLE_KEYS = ("role", "role_type", "sender", "speaker", "author", "from", "sender_type", "author_role")
TYPE_KEYS = ("message_type", "type")
"""Some programs give the role here."""
CONVERSATION_IDS = ("conversation_id", "session_id", "thread_id", "chat_id")
_TIMES = ("created_at", "create_time", "timestamp", "createdAt", "created", "time", "date", "started_at")
_MESSAGE_LISTS = ("messages", "conversation", "conversations", "history", "chat_history", "turns", "contents")
_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "audio_transcription")


class Said(NamedTuple):
    speaker: Speaker
    text: str
    id: object = None
    at: object = None
    user: object = None


def matches(row: Row, table: Table) -> bool:
    if isinstance(row.get("mapping"), dict) or isinstance(row.get("chat_messages"), list):
        return isinstance(row.get("chat_messages"), list) or "current_node" in row or "create_time" in row
    # A row that has a text of its own may keep the chat that it was drawn from.
    is_chat = isinstance(row.get("messages"), list) or isinstance(row.get("body"), dict) or not has_field(row, "text")
    return is_chat and any(isinstance(one, dict) and _speaker(one) for one in (_messages(row) or ())[:5])


def _messages(chat: Row) -> list[Any] | None:
    """In a table the list is JSON in a cell, and in a batch of requests it is in the `body`."""
    holder = chat["body"] if isinstance(chat.get("body"), dict) else chat
    for column in filter(None, (find_column(holder, key) for key in ("chat_messages", *_MESSAGE_LISTS))):
        with suppress(InvalidInput):
            if isinstance(found := load_json(cell) if isinstance(cell := holder[column], str) else cell, list):
                return found
    return None


def sources(store: Store, table: Table, options: IngestOptions) -> Iterator[Source]:
    keys = {key for row in table.peek() for key in row}
    name = "ChatGPT export" if "mapping" in keys else "Claude export" if "chat_messages" in keys else "Chats"
    columns = {"the person's turns": "text", "the others' turns": "journal"}
    yield converted(Source(table, "chat", columns=columns), name, options, lambda chat: _conversation(chat, options))


def _conversation(chat: Row, options: IngestOptions) -> Iterator[Memory]:
    messages = _current_branch(chat) if "mapping" in chat else _messages(chat)
    if messages is None:
        raise InvalidInput("the chat has no list of `messages`. Correct it.")
    # Anthropic's API takes the system prompt beside the messages.
    turns = [
        turn for message in ({"role": "system", "content": chat.get("system")}, *messages) for turn in said(message)
    ]
    if not turns:
        raise Skip("of chats without any text.", {})
    # A chat without an id is known by its opening, which stays the same as it grows.
    began = first_of(chat, *_TIMES)
    opening = [(turn.text, turn.at or began) for turn in turns if turn.speaker != "system"][:2]
    given = (chat[key] for name in (*CONVERSATION_IDS, "id", "uuid", "custom_id") if (key := find_column(chat, name)))
    conversation = as_id(next((one for one in given if not is_blank(one)), digest(ascii(opening)).hex()[:16]))
    about = {"conversation_title": first_of(chat, "title", "name")}
    about |= chat["metadata"] if isinstance(chat.get("metadata"), dict) else {}
    # A team's export from Claude holds the chats of several accounts.
    account = {"user_id": options.user or value_at(chat, ("account", "uuid"))}
    yield from chat_rows(turns, conversation, account | owner_of(chat) | {"created_at": began}, about)


def chat_rows(turns: list[Said], conversation: str, shared: Row, metadata: Row) -> Iterator[Memory]:
    # Where messages name their users, a reply belongs to whoever spoke last.
    user = next((turn.user for turn in turns if turn.user), shared.get("user_id"))
    for position, turn in enumerate(turns):
        user = turn.user or user
        name = turn.id or digest(ascii((turn.at or position, turn.speaker, turn.text))).hex()[:12]
        row = {
            **shared,
            "user_id": user,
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


def role_among(values: Iterable[object]) -> str:
    """The first that is a known role, since a `role` or an `author` may hold the speaker's name. Or else the first."""
    given = (value.get("role") if isinstance(value, dict) else value for value in values)
    roles = [str(role).strip().lower().removesuffix("_message") for role in given if not is_blank(role)]
    return next((role for role in roles if role in SPEAKERS), roles[0] if roles else "")


def _speaker(message: Row) -> Speaker | None:
    return SPEAKERS.get(role_among(map(message.get, (*ROLE_KEYS, *TYPE_KEYS))))


def said(message: Row) -> Iterator[Said]:
    """A message's words, and apart from them the tool results that Anthropic's API puts in a user's message."""
    for wrapper in ("data", "message"):  # LangChain's, and a coding agent's transcript
        message = {**message[wrapper], **message, wrapper: None} if isinstance(message.get(wrapper), dict) else message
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
            user = first_of(message, "user_id", "userId") if who == "user" else None
            yield Said(who, text, first_of(message, "id", "uuid"), first_of(message, *_TIMES), user)


def _blocks(content: Any) -> list[Row]:
    if isinstance(content, Mapping):
        content = content.get("parts", [content])
    parts = content if isinstance(content, list) else [] if is_blank(content) else [content]
    blocks: list[Row] = [part if isinstance(part, Mapping) else {"text": str(part)} for part in parts if part]
    # OpenAI's threads keep a text as {"value": ...}.
    return [{**one, "text": one["text"].get("value")} if isinstance(one.get("text"), dict) else one for one in blocks]


def _is_text(block: Row) -> bool:
    return block.get("type") in _TEXT_BLOCKS and isinstance(block.get("text"), str)


def _plain(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(block["text"] for block in _blocks(value) if _is_text(block))
    return value if isinstance(value, str) else "" if value is None else dump_json(value)
