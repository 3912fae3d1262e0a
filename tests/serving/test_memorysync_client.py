from datetime import datetime

import pytest
from memorysync import BulkAddItem, NotFoundError, ValidationError

from tests.serving.builders import RISK, add, count, error


def test_a_memory_is_added_edited_traced_exported_and_forgotten(site):
    client = site.memorysync()

    added = client.add(RISK, source="chat", tags=["Launch", "launch"], importance=0.7, metadata={"n": 2**70})
    assert (added.text, added.source, added.tags, added.metadata) == (RISK, "chat", ["launch"], {"n": 2**70})
    assert datetime.fromisoformat(added.created_at).tzinfo and client.get(added.id) == added

    edited = client.update(added.id, importance=0.9, event_type="alert")
    assert (edited.importance, edited.event_type, edited.source) == (0.9, "alert", "chat")
    batch = client.batch_update([{"memory_id": 999, "tags": ["x"]}, {"memory_id": added.id, "tags": []}])
    assert [(one.status, one.changed_fields) for one in batch.results] == [("not_found", []), ("updated", ["tags"])]
    history = client.history(added.id)
    assert [revision.event for revision in history.revisions] == ["created", "updated", "updated"]
    assert history.revisions[1].diff["importance"] == {"old": 0.7, "new": 0.9}
    assert client.history(added.id, limit=1, offset=2).revisions == history.revisions[2:]
    assert [memory["text"] for memory in client.export_all().memories] == [RISK]

    assert client.forget([added.id, 999]) == [added.id]
    with pytest.raises(NotFoundError):
        client.get(added.id)
    assert client.export_all().memories == client.intelligence()["risks"] == []


def test_repeats_and_filler_are_skipped_but_distinct_ids_and_reasons_are_kept(site):
    client, http = site.memorysync(), site.http()
    first = client.add(RISK)

    before_enrichment = client.add(RISK)
    client.intelligence()
    after_enrichment = client.add(RISK)

    assert (before_enrichment.reason, before_enrichment.memory_ids) == ("duplicate", [first.id])
    assert after_enrichment == before_enrichment and count(site.store, "events", "type = 'deduplicated'") == 2
    named = client.add(RISK, client_ref="ticket-7")
    again = client.add("Other words altogether.", client_ref="ticket-7")
    assert (again.reason, again.memory_ids) == ("already_ingested", [named.id])
    assert client.add("ok").reason == "no_high_value_content"
    assert client.add("猫が好き").text == "猫が好き"
    assert "id" in add(http, RISK, meta={"rationale": "Legal said so."})
    assert add(http, RISK, meta={"rationale": "Legal said so."})["reason"] == "duplicate"
    for more in ({"tags": ["legal"]}, {"metadata": {"ticket": 1}}, {"metadata": {"ticket": 2}}, {"source": "mail"}):
        assert "id" in add(http, RISK, **more), "a copy that brings something new was dropped"
        assert add(http, RISK, **more, session_id="later", created_at="2020-01-01")["reason"] == "duplicate"
    assert count(site.store, "events", "type = 'deduplicated' AND at LIKE '2020-%'") == 4
    assert site.memorysync("ben").add(RISK, client_ref="ticket-7").id > named.id


def test_a_bulk_add_reports_each_item_and_files_it_under_its_own_user(site):
    client = site.memorysync(None)
    texts = [("ana", RISK), ("ana", RISK), ("ben", RISK), ("ana", "  "), ("ana", "x" * 100_001)]

    reply = client.bulk_add([BulkAddItem(text=text, end_user_id=user) for user, text in texts])

    assert [one.status for one in reply.results] == ["created", "skipped", "created", "rejected", "rejected"]
    assert (reply.created, reply.skipped, reply.rejected) == (2, 1, 2) and "100,000" in reply.results[4].reason
    assert site.memorysync("ben").get(reply.results[2].memory_ids[0]).text == RISK
    assert site.memorysync().bulk_add([BulkAddItem(text=RISK)], deduplicate=False).created == 1
    with pytest.raises(ValidationError, match="different users"):
        site.memorysync("ana").bulk_add([BulkAddItem(text="For somebody else.", end_user_id="ben")])


def test_a_query_filters_records_recalls_and_dirties_nothing(site):
    client = site.memorysync()
    chat = client.add("The cutover is planned for Tuesday.", source="chat", tags=["ops"])
    mail = client.add("The cutover needs a sync window.", source="mail")
    client.add("Lunch was a cheese sandwich.")
    before = client.intelligence()

    found = client.query("cutover window")

    assert [memory.id for memory in found.memories] == [mail.id, chat.id] and found.memories[0].score > 0
    assert count(site.store, "recalls") == 2 and client.intelligence() == before
    for filters, expected in [
        ({"source": "chat"}, [chat]),
        ({"tags": ["OPS", "x"]}, [chat]),
        ({"until": "2001-01-01"}, []),
    ]:
        assert [hit.id for hit in client.retrieve("cutover", filters=filters).memories] == [one.id for one in expected]
    with pytest.raises(ValidationError, match="memory_type"):
        client.query("cutover", filters={"memory_type": "fact"})


def test_forgetting_by_filter_needs_every_condition_and_refuses_an_unknown_one(site):
    client = site.memorysync()
    both = client.add("Tagged with both of them.", tags=["a", "b"])
    client.add("Tagged with only one.", tags=["a"])

    assert client.forget(filters={"tags": ["a", "b"]}, dry_run=True) == [both.id]
    for filters in (
        {"tags": ["a"], "sorce": "chat"},
        {"tags": []},
        {"source": None},
        {"user_id": "ben", "tier": "hot"},
    ):
        with pytest.raises(ValidationError):
            client.forget(filters=filters)
    assert count(site.store, "memories") == 2
    assert client.forget(filters={"tags": ["a", "b"], "after": "2001-01-01T00:00:00Z"}) == [both.id]
    assert count(site.store, "memories") == 1


def test_feedback_moves_importance_further_when_signals_agree_and_dirties_the_snapshot(site):
    client = site.memorysync()
    memory = client.add("The cutover is planned for Tuesday.", importance=0.5)
    client.intelligence()

    steps = [client.feedback(memory.id, signal) for signal in ("positive", "positive", "negative")]

    assert [step.adjustment for step in steps] == [0.1, 0.11, -0.08]
    assert steps[-1].summary.signal_counts == {"positive": 2, "negative": 1}
    assert client.get(memory.id).importance == steps[-1].importance_after
    assert count(site.store, "dirty_flags", "user_id = 'ana'") == 1
    assert [client.feedback(memory.id, "negative").importance_after for _ in range(8)][-1] == 0.05
    inferred = client.add("Lunch was a cheese sandwich.")
    assert client.feedback(inferred.id, "retrieved").importance_before == inferred.importance


def test_a_relation_is_a_meta_edge_that_the_snapshot_weighs(site):
    client, http = site.memorysync(), site.http()
    decision = add(http, "We ship on Friday.", meta={"decision": "Ship on Friday"})
    objection = add(http, "The team is away on Friday.", meta={"rationale": "From the calendar."})

    relations = [
        client.create_relation(objection["id"], to_memory_id=decision["id"], relationship_type="contradiction")
        for _ in range(2)
    ]

    meta = http.get(f"/memory/{objection['id']}").json()["meta"]
    assert relations[0] == relations[1] and meta["rationale"] == "From the calendar."
    assert [(edge["relation"], edge["target_id"]) for edge in meta["context_edges"]] == [
        ("contradicts", decision["uuid"])
    ]
    assert any(decision["id"] in risk["memory_ids"] for risk in client.intelligence()["risks"])


def test_content_type_and_topic_steer_the_snapshot(site):
    http = site.http()
    memory = add(http, "We will be the best platform in the world by 2030.", content_type="pitch_deck", topic="vision")

    assert (memory["content_type"], memory["topic"]) == ("pitch_deck", "vision")
    assert list(http.get("/memory/intelligence").json()["profiles"]) == ["pitch_deck"]


def test_a_project_is_refused_wherever_it_is_named(site):
    http = site.http()

    with pytest.raises(ValidationError, match="project"):
        site.memorysync(project_id="p1").add(RISK)
    with pytest.raises(ValidationError, match="project"):
        site.memorysync().intelligence(project_id="p1")
    for method, path, body in [
        ("POST", "/memory/add", {"text": RISK, "project_id": "p1"}),
        ("POST", "/memory/bulk-add", {"items": [{"text": RISK, "project_id": "p1"}]}),
        ("POST", "/memory/intelligence", {"project_id": "p1"}),
        ("DELETE", "/memory/forget", {"filters": {"tier": "hot", "project_id": "p1"}}),
        ("POST", "/v1/recall/query", {"cue": {"text": "x"}, "project_id": "p1"}),
    ]:
        assert error(http.request(method, path, json=body)) == (400, "PROJECTS_UNSUPPORTED")
    assert count(site.store, "memories") == 0


def test_routes_that_are_not_served_say_so(site):
    client = site.memorysync()

    for call in (client.graph, client.clusters, client.refresh, client.get_ontology, lambda: client.summarize([1])):
        with pytest.raises(NotFoundError, match="does not serve"):
            call()
