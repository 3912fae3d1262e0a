"""A person's turns are memories. Nobody else's ever are."""

import io
import json
import zipfile

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.operations.erasure.loading import record_erasure
from memsync_pipeline.why.dream import dream_tick

NOON = "2026-05-04T12:00:00.000000Z"
RULES, ASKED, ANSWERED = "Answer briefly.", "My boiler leaks", "I fear that it may flood the cellar."
MESSAGES = [{"role": "system", "content": RULES}, {"role": "user", "content": ASKED}]
MESSAGES += [{"role": "assistant", "content": ANSWERED}]


def node(parent, role, text):
    message = {"author": {"role": role}, "create_time": 1777896000.0, "content": {"parts": [text]}}
    return {"parent": parent, "message": message}


CHATGPT = {
    "conversation_id": "c7",
    "current_node": "d",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": node("root", "system", RULES),
        "b": node("a", "user", "A first draft, edited away"),
        "c": node("a", "user", ASKED),
        "d": node("c", "assistant", ANSWERED),
        "e": node("b", "assistant", "A reply to the draft"),
    },
}
CLAUDE = {
    "uuid": "c7",
    "chat_messages": [
        {"uuid": "1", "sender": "human", "text": ASKED, "content": [], "created_at": NOON},
        {"uuid": "2", "sender": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": ANSWERED}]},
    ],
}


def zipped(**files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


CHATS = {
    "openai.jsonl": [{"id": "c7", "created_at": NOON, "messages": MESSAGES}],
    "anthropic.json": json.dumps({"id": "c7", "created_at": NOON, "system": RULES, "messages": MESSAGES[1:]}, indent=1),
    "flat.jsonl": [message | {"conversation_id": "c7", "timestamp": NOON} for message in MESSAGES],
    "flat.csv": f"conversation_id,Speaker,Message,Date\nc7,Customer,{ASKED},{NOON}\nc7,Agent,{ANSWERED},{NOON}\n",
    "named.csv": f"conversation_id,role,text,date\nc7,Ana,{ASKED},{NOON}\nc7,assistant,{ANSWERED},{NOON}\n",
    "chatgpt.json": json.dumps([CHATGPT]),
    "chatgpt.zip": zipped(**{"conversations-000.json": json.dumps([CHATGPT]), "user.json": "{}", "a.md": "No"}),
    "claude.zip": zipped(**{"data/conversations.json": json.dumps([CLAUDE])}),
}


@pytest.mark.parametrize("name", CHATS)
def test_the_persons_turn_is_a_dated_memory_and_the_rest_is_context(load, store, query, name):
    load(CHATS[name], name, user="ana")
    again = load(CHATS[name], name, user="ana")
    dream_tick(store)

    [(user, text, at, metadata)] = query("SELECT user_id, text, created_at, metadata FROM memories")
    assert (user, text, at, json.loads(metadata)["conversation_id"]) == ("ana", ASKED, NOON, "c7")
    assert set(query("SELECT session_id, text FROM journal")) - {("c7", RULES)} == {("c7", ANSWERED)}
    assert (again.changed, again.journaled) == (0, 0)


def test_a_tools_result_is_not_the_persons_though_it_comes_in_their_message(load, query, texts):
    result = {"type": "tool_result", "content": [{"type": "text", "text": "Disk failure"}]}
    call = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "check", "arguments": "{}"}}]}

    load([{"messages": [call, {"role": "user", "content": [result, {"type": "text", "text": "Go on"}]}]}])

    assert (texts(), query("SELECT text FROM journal ORDER BY entry_id")) == (["Go on"], ["check({})", "Disk failure"])


def test_a_chat_that_has_grown_adds_only_its_new_turns(load):
    load([{"messages": MESSAGES}])

    grown = load([{"messages": [*MESSAGES, {"role": "user", "content": "Thanks"}]}])

    assert (grown.added, grown.edited, grown.journaled) == (1, 0, 0)


def test_a_table_of_staff_is_no_chat(load):
    assert load("role,note\nassistant,Books the rooms\nengineer,Fixes the lift\n", "staff.csv").added == 2


def test_an_erased_users_turns_do_not_return_to_the_journal(load, query, store):
    with store.write() as db:
        record_erasure(db, "default", "ana")

    load([{"messages": MESSAGES}], user="ana")

    assert query("SELECT count(*) FROM journal") == [0]


def test_a_zip_that_unpacks_to_far_more_than_its_size_is_refused(load):
    with pytest.raises(InvalidInput, match="100 times its packed size"):
        load(zipped(**{"conversations.json": "[" + " " * 2**23 + "]"}), "export.zip")


@pytest.mark.parametrize("encoded_twice", [False, True])
def test_a_letta_file_gives_the_human_block_and_the_persons_turns(load, texts, query, encoded_twice):
    packed = [{"type": "heartbeat", "reason": "Timer", "time": ""}, {"type": "user_message", "message": ASKED}]
    messages = [{"role": "user", "content": [{"type": "text", "text": json.dumps(one)}]} for one in packed]
    blocks = [{"label": "human", "value": "Name: Ivo\nRows at dawn"}, {"label": "persona", "value": "I am anxious."}]
    content = json.dumps({"agents": [{"name": "helper", "messages": messages}], "blocks": blocks}, indent=1)

    load(json.dumps(content) if encoded_twice else content, "helper.af")

    assert (texts(), query("SELECT count(*) FROM journal")) == ([ASKED, "Name: Ivo", "Rows at dawn"], [2])


def test_a_graphiti_fact_is_a_memory_from_when_it_is_true_until_it_ends(load, query):
    fact = {"group_id": "ivo", "source_node_uuid": "n", "created_at": "2026-06-01T00:00:00Z", "valid_at": NOON}
    old = fact | {"uuid": "e1", "fact": "Ivo lives in Split", "episodes": ["p1"]}
    new = fact | {"uuid": "e2", "fact": "Ivo rents in Pula", "invalid_at": "2999-01-01T00:00:00Z"}
    load(json.dumps([old]), "edges.json")
    assert query("SELECT user_id, created_at FROM memories") == [("ivo", NOON)]

    load(json.dumps({"edges": [old | {"invalid_at": "2026-07-01T00:00:00Z"}, new]}), "edges.json")

    assert query("SELECT text FROM memories") == ["Ivo rents in Pula"]
    [(text, record)] = query("SELECT text, record FROM journal")
    assert (text, json.loads(record)["metadata"]["invalid_at"][:10]) == ("Ivo lives in Split", "2026-07-01")


def turns(shape):
    return [shape(role, text) for role, text in (("user", ASKED), ("assistant", ANSWERED))]


TYPED = [{"type": "human", "content": ASKED}, {"type": "ai", "content": ANSWERED}]
IN_A_CELL = json.dumps(MESSAGES).replace('"', '""')
OTHER_SHAPES = {
    "lists.json": json.dumps([MESSAGES]),
    "batch.jsonl": [{"custom_id": "c7", "body": {"messages": MESSAGES}}],
    "sessions.json": json.dumps({"sessions": [{"id": "c7", "history": MESSAGES}]}),
    "cell.csv": f'chat_id,messages\nc7,"{IN_A_CELL}"\n',
    "sharegpt.jsonl": [{"conversations": turns(lambda role, text: {"from": role, "value": text})}],
    "langchain.jsonl": TYPED,
    "wrapped.jsonl": [{"messages": [{"type": one["type"], "data": one} for one in TYPED]}],
    "transcript.jsonl": turns(lambda role, text: {"type": role, "message": {"role": role, "content": text}}),
    "thread.jsonl": turns(lambda role, text: {"role": role, "content": [{"type": "text", "text": {"value": text}}]}),
    "author.jsonl": turns(lambda role, text: {"author": {"role": role}, "text": text}),
    "letta.jsonl": turns(lambda role, text: {"message_type": f"{role}_message", "content": text}),
    "zep.jsonl": [{"messages": turns(lambda role, text: {"role": "Ivo", "role_type": role, "content": text})}],
    "support.csv": f"chat_id,role,text\nc7,Ivo,{ASKED}\nc7,agent,{ANSWERED}\nc8,customer,\n",
}


@pytest.mark.parametrize("name", OTHER_SHAPES)
def test_however_a_chat_is_shaped_only_the_person_makes_memories(load, texts, query, name):
    load(OTHER_SHAPES[name], name)

    assert texts() == [ASKED]
    assert ANSWERED in query("SELECT text FROM journal")


def test_turns_keep_their_own_user_and_conversation(load, query):
    load([{"conversation_id": chat, "id": 1, "role": "user", "text": chat, "user": "ana"} for chat in ("c7", "c8")])
    load([{"messages": [{"role": "user", "content": "Hello all", "user_id": user} for user in ("ivo", "eva")]}])

    assert sorted(query("SELECT user_id FROM memories")) == ["ana", "ana", "eva", "ivo"]
