"""Write the tree of `explain` as indented text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from memsync_pipeline.model.why.meta import DREAM_TRIGGER, Meta

_LINE_CHARACTERS = 300
_MAX_LISTED = 12
_ABSENT = {"deleted": "deleted", "missing": "not stored", "private": "private"}


class _Branch(NamedTuple):
    label: str
    children: list["_Branch"]


def outline(step: dict[str, Any]) -> str:
    root = _branch(step)
    return "\n".join([root.label, *_lines(root.children, "")])


def _lines(branches: list[_Branch], indent: str) -> Iterator[str]:
    for number, branch in enumerate(branches, 1):
        is_last = number == len(branches)
        yield f"{indent}{'└─' if is_last else '├─'} {branch.label}"
        yield from _lines(branch.children, indent + ("   " if is_last else "│  "))


def one_line(text: str, width: int = _LINE_CHARACTERS) -> str:
    flat = " ".join(text.split())
    return flat if len(flat) <= width else flat[: width - 1].rstrip() + "…"


def _branch(step: dict[str, Any]) -> _Branch:
    relation = f"{step['relation'].replace('_', ' ')}: " if "relation" in step else ""
    notes = [f"because: {step['rationale']}"] if step.get("rationale") else []
    notes += [step["text"]] if step["kind"] == "insight" else []
    notes += [f"its meta is ignored: {step['meta_error']}"] if "meta_error" in step else []
    notes += _reasons(step.get("meta") or {})
    children = [_Branch(one_line(note), []) for note in notes] + [_branch(child) for child in step["because"]]
    if step["omitted"]:
        children.append(_Branch(f"and {step['omitted']} more", []))
    return _Branch(relation + _heading(step) + " (shown elsewhere)" * bool(step.get("repeated")), children)


def _heading(step: dict[str, Any]) -> str:
    kind = step["kind"]
    if kind == "private" and "user_id" in step:
        return f"a record of user {one_line(step['user_id'])}"
    if kind in _ABSENT:
        return f"{one_line(step['id'] or 'a record')} [{_ABSENT[kind]}]"
    if kind == "insight":
        return f"{step['insight_kind']} {step['id']}: {one_line(step['title'])}"
    if kind == "entry":
        return one_line(f"journal {step['source_id']} ({step['session_id']}, {step['speaker']}): {step['text']}", 400)
    name = f"memory {step['memory_id']}" + ("" if step["source_id"] == step["id"] else f" ({step['source_id']})")
    marks = [
        step["standing"],
        step.get("inferred") and "inferred",
        "edited since" if step.get("edited_since") else None,
    ]
    standing = "".join(f" [{mark}]" for mark in marks if mark)
    return f"{one_line(name)}{standing}: {one_line(step['text'])}"


def _reasons(meta: Meta) -> list[str]:
    if meta.get("trigger") == DREAM_TRIGGER:
        return []  # the same for every summary
    notes = [f"{name}: {meta[name]}" for name in ("decision", "intent", "rationale") if meta.get(name)]
    if not meta.get("trigger", "encode.").startswith("encode."):
        notes.append(f"trigger: {meta['trigger']}")
    listed = [f"goal: {goal}" for goal in meta.get("goals", ())]
    listed += [f"assumes: {assumption}" for assumption in meta.get("assumptions", ())]
    for item in meta.get("alternatives", ()):
        reason = f" ({item['reason']})" if item.get("reason") else ""
        listed.append(f"{'chose' if item.get('chosen') else 'rejected'}: {item.get('option', '')}{reason}")
    for item in meta.get("evidence", ()):
        if words := ", ".join(item[key] for key in ("label", "excerpt", "uri") if item.get(key)):
            listed.append(f"evidence: {words}")
    notes += listed[:_MAX_LISTED]
    if len(listed) > _MAX_LISTED:
        notes.append(f"and {len(listed) - _MAX_LISTED} more in its meta")
    if meta.get("confidence") is not None:
        notes.append(f"confidence: {meta['confidence']:g}")
    return notes
