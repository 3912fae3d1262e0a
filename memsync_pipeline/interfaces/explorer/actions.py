"""The changes that a form can make. Each gives the address to go to next, or None to go back."""

from collections.abc import Callable

from memsync_pipeline.interfaces.explorer.visit import Visit
from memsync_pipeline.model.corrections import ListedCorrection
from memsync_pipeline.pipeline import corrections, trackers

_READING_SECONDS = 5


def _rename(visit: Visit) -> str:
    theme_id = visit.number("id")
    done = corrections.rename_theme(visit.store, visit.scope.tenant_id, theme_id, visit.text("title"))
    return visit.link("theme", id=theme_id, done=done["id"])


def _merge(visit: Visit) -> str:
    into = visit.number("into")
    done = corrections.merge_themes(visit.store, visit.scope.tenant_id, [into, visit.number("id")])
    return visit.link("theme", id=into, done=done["id"])


def _hide(visit: Visit) -> str:
    return _overview(visit, corrections.hide_theme(visit.store, visit.scope.tenant_id, visit.number("id")))


def _dismiss(visit: Visit) -> str:
    return _overview(visit, corrections.dismiss(visit.store, visit.text("id"), visit.scope.tenant_id))


def _overview(visit: Visit, done: ListedCorrection) -> str:
    return visit.link(visit.scope.kind, done=done["id"])


def _undo(visit: Visit) -> None:
    corrections.undo(visit.store, visit.number("id"), visit.scope.tenant_id)


def _track(visit: Visit) -> str:
    name, question = visit.text("name").strip(), visit.text("question")
    trackers.add_tracker(visit.store, visit.scope.tenant_id, name, question, seconds=_READING_SECONDS)
    return visit.link("tracker", name=name, user=None)


def _untrack(visit: Visit) -> str:
    trackers.remove_tracker(visit.store, visit.scope.tenant_id, visit.text("name"))
    return visit.link("trackers", user=None)


def _judge(visit: Visit) -> None:
    is_right = visit.text("verdict") == "right"
    trackers.judge_match(visit.store, visit.scope.tenant_id, visit.text("name"), visit.number("memory"), is_right)


ACTIONS: dict[str, Callable[[Visit], str | None]] = {
    "rename": _rename,
    "merge": _merge,
    "hide": _hide,
    "dismiss": _dismiss,
    "undo": _undo,
    "track": _track,
    "untrack": _untrack,
    "judge": _judge,
}
