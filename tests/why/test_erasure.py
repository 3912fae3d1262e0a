import numpy as np
import pytest

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure.loading import record_erasure
from memsync_pipeline.operations.erasure.traces import Traces
from memsync_pipeline.operations.erasure.why_plane import erase_records
from memsync_pipeline.pipeline.consistency import check_links
from memsync_pipeline.search.index import POSTING, update_index
from memsync_pipeline.search.ranking import search
from memsync_pipeline.search.terms import term
from memsync_pipeline.search.verify import check_index
from memsync_pipeline.store.memories import forget_memories
from memsync_pipeline.why.archive.exporting import export_archive
from memsync_pipeline.why.archive.importing import import_archive
from memsync_pipeline.why.dream import dream_tick
from memsync_pipeline.why.journal import store_entries

pytestmark = pytest.mark.first_pass

ADA, BOB = Scope("acme", "ada"), Scope("acme", "bob")
TABLES = ("memories", "journal", "revisions", "tombstones", "links", "standings", "search_queue", "search_segments")


@pytest.fixture
def holds(sql):
    """Whether a word is in any of the why plane's tables, or its term in the index."""

    def check(word):
        postings = np.frombuffer(b"".join(row[0] for row in sql("SELECT postings FROM search_blocks")), POSTING)
        return term(word) in postings["term"] or any(word in repr(sql(f"SELECT * FROM {table}")) for table in TABLES)

    return check


def erase(store, scope, source_id=None):
    with store.write() as db:
        record_erasure(db, *scope, source_id)
        return erase_records(db, scope, source_id, Traces())


@pytest.mark.parametrize("forgotten_first", [False, True])
def test_an_erased_memory_leaves_no_word_of_any_version_and_still_undermines(
    store, put, holds, standings, forgotten_first
):
    for number in range(9):
        put(f"other-{number}", "heron")
    put("fact", "quokka", rationale="wombat")
    update_index(store)
    put("fact", "numbat", rationale="wombat")
    put("choice", decision="Go", derived_from="fact")
    if forgotten_first:
        forget_memories(store, ADA, ["fact"])
    update_index(store)
    assert holds("quokka")

    erase(store, ADA.tenant, "fact")

    assert not any(map(holds, ("quokka", "wombat", "numbat")))
    assert standings() == {"choice": "undermined"}
    assert len(search(store, ADA, "heron").hits) == 9
    assert check_links(store, "acme") == check_index(store, "acme") == 0


def test_an_erased_entry_takes_its_summaries_and_no_old_archive_brings_them_back(store, holds):
    store_entries(store, ADA, [{"id": word, "session_id": "s", "text": word} for word in ("quokka", "heron")])
    dream_tick(store)
    update_index(store)
    backup = export_archive(store, ADA, include_raw_journal=True).data

    assert len(erase(store, ADA, "quokka")) == 3
    assert import_archive(store, ADA, backup).erased == 3

    assert not holds("quokka")
    assert dream_tick(store).raw_records_processed == 1
    assert len(search(store, ADA, "heron").hits) == 1


@pytest.mark.parametrize("enriched_first", [False, True])
def test_an_erased_user_is_not_even_named_and_others_decisions_show_the_loss(
    store, put, holds, standings, enriched_first
):
    put("fact", "quokka", user="zelda")
    put("wombat", "quokka", user="zelda", supports="backed")
    put("numbat", user="zelda", contradicts="doubted")
    store_entries(store, Scope("acme", "zelda"), [{"session_id": "s", "text": "quokka"}])
    put("resting", decision="a", derived_from="fact")
    put("backed", decision="b")
    put("doubted", decision="c")
    update_index(store)
    if enriched_first:
        standings()

    erase(store, Scope("acme", "zelda"))

    assert standings() == {"resting": "undermined", "backed": "holds", "doubted": "holds"}
    assert not any(map(holds, ("quokka", "wombat", "numbat", "zelda")))
    assert check_links(store, "acme") == 0


def test_an_erased_tenant_leaves_nothing_and_spares_the_others(store, put, holds, standings):
    put("a", "quokka", decision="a", derived_from="b")
    put("b", "quokka")
    put("a", "heron", tenant="other")
    standings()
    update_index(store)

    erase(store, ADA.tenant)

    assert not holds("acme") and not holds("quokka")
    assert len(search(store, Scope("other"), "heron").hits) == 1
