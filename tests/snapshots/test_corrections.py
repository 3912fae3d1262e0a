"""An analyst's corrections show at once, last, and can be undone."""

import json
import shutil

import pytest

from memsync_pipeline import Engine
from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.store.corrections import corrections_where
from tests.pipeline.builders import write
from tests.synthesis.test_theme_tree import rows

OUTAGE = "The export job keeps crashing and we have lost {} hours of work."


def succeeds(memsync, *arguments):
    result = memsync(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def listing(memsync, engine):
    """Titles and counts by id, on which the list, the views and the snapshot agree."""
    joined = "SELECT id, title, memory_count, user_count FROM themes WHERE tenant_id = 'acme'"
    published = {row[0]: row[1:] for row in engine.sql(joined).iter_rows()}
    found = succeeds(memsync, "themes", "list", "--tenant", "acme")
    assert published == {t["id"]: (t["title"], t["memory_count"], t["user_count"]) for t in found}
    for theme in engine.snapshot("acme")["themes"]:
        assert published[theme["theme_id"]] == (theme["title"], theme["memory_count"], theme["user_count"])
    return published


@pytest.mark.first_pass
@pytest.mark.parametrize("size", [64, 240], ids=["one level", "two levels"])
def test_corrected_themes_outlast_new_data_and_rebuilds(engine, memsync, size):
    engine.ingest(rows(0, size))
    engine.refresh()
    before = listing(memsync, engine)
    first, second, hidden, renamed = sorted(key for key, theme in before.items() if theme[0] != "Other")[:4]

    succeeds(memsync, "themes", "merge", first, second, "--tenant", "acme")
    succeeds(memsync, "themes", "hide", hidden, "--tenant", "acme")
    succeeds(memsync, "themes", "rename", renamed, "Odds & <ends>", "--tenant", "acme")

    after = listing(memsync, engine)
    assert after[first][:2] == (before[first][0], before[first][1] + before[second][1])
    assert after[renamed] == ("Odds & <ends>", *before[renamed][1:])
    assert after.keys().isdisjoint({second, hidden})
    assert sum(theme[1] for theme in after.values()) == size
    for correction in succeeds(memsync, "corrections", "list"):
        succeeds(memsync, "corrections", "undo", correction["id"])
    assert listing(memsync, engine) == before

    engine.merge_themes([first, second], "acme")
    engine.hide_theme(hidden, "acme")
    engine.rename_theme(renamed, "Odds & <ends>", "acme")
    engine.ingest(rows(size, size // 3))
    for command in (["refresh"], ["refresh", "--full"], ["reenrich"]):
        succeeds(memsync, *command)
        later = listing(memsync, engine)
        assert later[renamed][0] == "Odds & <ends>"
        assert later[first][1] >= after[first][1]
        assert later.keys().isdisjoint({second, hidden})
    assert memsync("verify").returncode == 0


@pytest.fixture
def labelled(engine):
    """Topic ids by label."""
    owners = {"Bags": "ana ben", "Luggage": "ben cy", "Seats": "ana", "Gates": "dee"}
    engine.ingest(
        {
            "tenant_id": "acme",
            "user_id": user,
            "id": f"{label}{n}",
            "topic": label,
            "text": f"{label} of flight {n + 40} are in hall B.",
        }
        for label, users in owners.items()
        for user in users.split()
        for n in range(2)
    )
    return {theme["title"]: theme["theme_id"] for theme in engine.snapshot("acme")["themes"]}


@pytest.mark.first_pass
def test_users_snapshots_follow_their_tenants_corrections(engine, labelled, memsync):
    engine.merge_themes([labelled["Bags"], labelled["Luggage"]], "acme")
    engine.rename_theme(labelled["Bags"], " Lost\n luggage ", "acme")
    engine.hide_theme(labelled["Seats"], "acme")

    shown = engine.sql("SELECT user_id, title, memory_count, user_count FROM insights WHERE kind = 'theme'").rows()
    assert {row for row in shown if row[1] != "Gates"} == {
        (None, "Lost luggage", 8, 3),
        ("ana", "Lost luggage", 2, 1),
        ("ben", "Lost luggage", 4, 1),
        ("cy", "Lost luggage", 2, 1),
    }
    sliced = succeeds(memsync, "show", "--tenant", "acme", "--where", "theme!=Gates")["themes"]
    assert [(theme["title"], theme["memory_count"], theme["user_count"]) for theme in sliced] == [
        ("Lost luggage", 8, 3)
    ]
    assert engine.sql("SELECT title FROM topics WHERE topic_id = ?", [labelled["Bags"]]).item() == "Lost luggage"


@pytest.mark.first_pass
def test_a_bad_correction_is_refused_and_a_title_is_masked(engine, labelled):
    bags = labelled["Bags"]
    for title in (" ", "x" * 81, "red\x1b[31m", "seats", "Other"):
        with pytest.raises(InvalidInput):
            engine.rename_theme(bags, title, "acme")
    with pytest.raises(InvalidInput):
        engine.merge_themes([bags, bags], "acme")
    for refused in (lambda: engine.hide_theme(bags, "globex"), lambda: engine.undo_correction(2**70)):
        with pytest.raises(NotFound):
            refused()
    assert engine.corrections() == []

    assert engine.rename_theme(bags, "Ask ana@example.com", "acme")["title"] == "Ask [email]"


@pytest.mark.first_pass
def test_corrections_go_with_what_is_erased(engine, labelled, memsync, store):
    engine.rename_theme(labelled["Gates"], "Dee's gates", "acme")
    kept = engine.rename_theme(labelled["Bags"], "Lost luggage", "acme")
    engine.dismiss(engine.snapshot("acme", "dee")["themes"][0]["id"])
    assert engine.snapshot("acme", "dee")["themes"] == []

    succeeds(memsync, "erase", "--tenant", "acme", "--user", "dee", "--confirm")
    assert [correction["id"] for correction in engine.corrections()] == [kept["id"]]
    assert "Lost luggage" in [theme["title"] for theme in engine.snapshot("acme")["themes"]]

    succeeds(memsync, "erase", "--tenant", "acme", "--confirm")
    with store.read() as db:
        assert corrections_where(db, "1 = 1") == []


def raise_outage(engine, *users):
    engine.ingest(
        {"tenant_id": "acme", "user_id": user, "id": "outage", "text": OUTAGE.format(len(user) + 2)} for user in users
    )
    engine.refresh()


def risk_holders(engine):
    return set(engine.sql("SELECT user_id FROM insights WHERE kind = 'risk'")["user_id"])


def test_a_dismissed_risk_returns_only_on_clearly_new_evidence(engine, memsync):
    raise_outage(engine, "ana", "ben")
    (risk,) = engine.snapshot("acme")["risks"]
    cursor = engine.changes()[-1]["cursor"]

    succeeds(memsync, "dismiss", risk["id"])
    assert risk_holders(engine) == set()
    raise_outage(engine, "cy")
    for command in (["refresh", "--full"], ["reenrich"]):
        succeeds(memsync, *command)
    assert (risk_holders(engine), engine.snapshot("acme")["open_risk_count"]) == (set(), 0)
    assert succeeds(memsync, "users", "--tenant", "acme", "--at-risk") == []
    assert succeeds(memsync, "show", "--tenant", "acme", "--where", "content_type!=x")["risks"] == []
    assert "crashing" not in memsync("brief", "--tenant", "acme", "--user", "ana").stdout
    news = {(change["change"], change["text"]) for change in engine.changes(cursor) if change["kind"] == "risk"}
    assert news == {("ended", "It was dismissed.")}
    assert memsync("verify").returncode == 0

    raise_outage(engine, "dee", "eve")
    (returned,) = engine.snapshot("acme")["risks"]
    assert (returned["id"], returned["user_count"]) == (risk["id"], 5)
    assert risk_holders(engine) == {None, "ana", "ben", "cy", "dee", "eve"}
    assert [correction["active"] for correction in engine.corrections()] == [False]


def test_a_users_dismissed_risk_leaves_the_tenants_count_until_it_is_undone(engine):
    raise_outage(engine, "ana", "ben")

    correction = engine.dismiss(engine.snapshot("acme", "ana")["risks"][0]["id"])
    assert (risk_holders(engine), engine.snapshot("acme")["risks"][0]["user_count"]) == ({None, "ben"}, 1)

    engine.undo_correction(correction["id"])
    assert (risk_holders(engine), engine.snapshot("acme")["risks"][0]["user_count"]) == ({None, "ana", "ben"}, 2)


def test_a_dismissal_holds_when_another_reader_reads_the_memories_again(home, memsync, monkeypatch, tmp_path):
    lines = [{"user_id": user, "text": OUTAGE.format(len(user) + 2)} for user in ("ana", "bo", "cyril")]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, lines)))
    monkeypatch.setenv("MEMSYNC_READER", "false")
    succeeds(memsync, "ingest", tmp_path / "rows.jsonl", "--tenant", "acme")
    succeeds(memsync, "dismiss", succeeds(memsync, "show", "--tenant", "acme")["risks"][0]["id"])

    monkeypatch.delenv("MEMSYNC_READER")
    succeeds(memsync, "reenrich")

    assert succeeds(memsync, "sql", "SELECT DISTINCT risk_state FROM memories") == [{"risk_state": "dismissed"}]


def correct_everything(engine):
    """Returns the renamed theme, and the ids of those that are no longer shown."""
    engine.ingest(rows(0, 64))
    first, second, hidden, renamed, dismissed = engine.snapshot("acme")["themes"][:5]
    engine.merge_themes([first["theme_id"], second["theme_id"]], "acme")
    engine.hide_theme(hidden["theme_id"], "acme")
    engine.rename_theme(renamed["theme_id"], "Odds & ends", "acme")
    engine.dismiss(dismissed["id"])
    return renamed, {theme["theme_id"] for theme in (second, hidden, dismissed)}


def assert_corrections_hold(copy, corrections, renamed, gone):
    def titles():
        return {theme["theme_id"]: theme["title"] for theme in copy.snapshot("acme")["themes"]}

    assert copy.corrections() == corrections
    copy.ingest(rows(64, 4))
    copy.refresh(full=True)
    assert titles()[renamed["theme_id"]] == "Odds & ends"
    assert gone.isdisjoint(titles())

    added = copy.rename_theme(renamed["theme_id"], "Sundries", "acme")
    assert added["id"] > max(correction["id"] for correction in corrections)
    for correction in copy.corrections():
        copy.undo_correction(correction["id"])
    assert titles()[renamed["theme_id"]] == renamed["title"]
    assert gone & titles().keys()


@pytest.mark.first_pass
@pytest.mark.sqlite_only
def test_corrections_hold_in_a_restored_backup(engine, memsync, tmp_path):
    corrected = correct_everything(engine)

    folder = succeeds(memsync, "backup", tmp_path / "backup")["folder"]

    with Engine(shutil.copytree(folder, tmp_path / "restored")) as restored:
        assert_corrections_hold(restored, engine.corrections(), *corrected)


@pytest.mark.first_pass
@pytest.mark.services
@pytest.mark.sqlite_only
def test_corrections_hold_after_the_move_to_postgresql(engine, memsync, postgres_url):
    corrected, corrections = correct_everything(engine), engine.corrections()

    succeeds(memsync, "move-store", postgres_url)

    with Engine(database_url=postgres_url) as moved:
        assert_corrections_hold(moved, corrections, *corrected)


@pytest.mark.first_pass
@pytest.mark.parametrize("into", [0, 1], ids=["the theme that joined it", "a third"])
def test_a_merge_led_by_a_lone_topic_holds_when_regrouping_puts_that_topic_in_a_theme(engine, memsync, store, into):
    engine.ingest(rows(0, 240))
    engine.refresh()
    before, topics = listing(memsync, engine), set(engine.sql("SELECT topic_id FROM topics")["topic_id"])
    [lone, *_] = (key for key in before if key in topics and before[key][0] != "Other")
    parents = sorted(key for key in before.keys() - topics if before[key][0] != "Other")
    engine.merge_themes([lone, parents[0]], "acme")

    write(store, "UPDATE topics SET theme_id = :theme WHERE topic_id = :lone", theme=parents[into], lone=lone)
    engine.refresh(full=True)

    after = listing(memsync, engine)
    assert after[lone][:2] == (before[lone][0], before[lone][1] + before[parents[0]][1])
    assert after[parents[1]][:2] == before[parents[1]][:2]
