"""A fact that a later one replaces, with no edge between them, in standings and in search."""

import pytest

from tests.pipeline.builders import forget, write


@pytest.fixture
def decided(put, standings):
    put("home", "I live in Boston")
    put("gym", "Join the gym on Tremont Street", decision="Join the gym", derived_from="home")
    assert standings() == {"gym": "holds"}


def test_a_decision_on_a_replaced_fact_is_undermined_by_inference_until_the_later_is_deleted(
    decided, put, standings, engine, store
):
    put("move", "I moved to Denver last week")

    [risk] = engine.snapshot("acme", "ada")["risks"]
    assert "Denver" in risk["text"] and "inferred" in risk["text"]
    assert engine.sql("SELECT standing, cause, inferred FROM decisions").rows() == [("undermined", "replaced", True)]

    forget(store, "move")
    assert standings() == {"gym": "holds"}


@pytest.mark.parametrize(("text", "standing"), [("I live, in Boston.", "holds"), ("I live in Austin", "undermined")])
def test_only_an_edit_of_the_words_undermines(decided, standings, store, text, standing):
    write(store, "UPDATE memories SET text = :text WHERE source_id = 'home'", text=text)

    assert standings() == {"gym": standing}


def test_search_puts_the_current_fact_first_though_it_shares_no_word_with_the_query(decided, put, engine):
    move = put("move", "I moved to Denver last week")

    hits = engine.recall("Where do I live?", "acme", "ada")

    assert [(hit["source_id"], hit["standing"], hit["replaced_by"]) for hit in hits] == [
        ("move", "holds", None),
        ("home", "superseded", move.memory_id),
    ]
