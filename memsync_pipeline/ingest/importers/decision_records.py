"""Architecture decision records, in Michael Nygard's form and in MADR's, as decisions with their reasons."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

from memsync_pipeline.ingest.importers.conversion import Memory, short_id, stored_time
from memsync_pipeline.ingest.readers.markdown import Paragraph, blocks_of
from memsync_pipeline.ingest.source import Row
from memsync_pipeline.model.why.meta import DECISION_RECORD_TRIGGER

_SECTIONS = {
    "status": r"status",
    "rationale": r"context.*|problem.*|rationale|decision drivers|motivation|background",
    "options": r"(considered |other )?(options|alternatives)( considered)?|rejected (options|alternatives)",
    "arguments": r"pros and cons.*",
    "decision": r"(the )?decisions?( outcome)?|proposal|outcome",
}
_FIELD = re.compile(r"^(status|date|superseded[ -]by|supersedes): *(.+)", re.IGNORECASE | re.MULTILINE)
_TABLE_FIELD = re.compile(
    r"^\|[ *]*(status|date|superseded[ -]by|supersedes)[ *:]*\|([^|\n]+)\| *$", re.IGNORECASE | re.MULTILINE
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|[^;(]*")
_SUPERSEDED = re.compile(r"\b(?:super[sc]eded|replaced)\b.{0,20}?\bby\b", re.IGNORECASE)
_SUPERSEDES = re.compile(r"\b(?:super[sc]edes|replaces)\b", re.IGNORECASE)
_IN_PART = re.compile(r"\b(partly|partially|in part)\b", re.IGNORECASE)
_NOT_IN_FORCE = re.compile(r"rejected|deprecated|withdrawn|obsolete|super[sc]eded", re.IGNORECASE)
_IN_FORCE = re.compile(r"accepted|approved|adopted|decided|implemented|partly|partially", re.IGNORECASE)
_LONGEST_DECISION = 600
_MOST_LISTED = 100


def with_fields_as_lines(markdown: str) -> str:
    """A record may give its status and date in a table of two columns. "| Status | Date |" is a header."""
    return _TABLE_FIELD.sub(
        lambda row: row[0] if row[2].strip(" *").lower() in ("date", "status") else f"\n{row[1]}: {row[2]}\n", markdown
    )


def decision_in(path: str, front: Row, blocks: list[Paragraph], paths: Sequence[str]) -> Memory | None:
    """None unless the document has a decision section, and a status or else a context and a number."""
    title = next((block.text for block in blocks if block.is_heading and not _section(block)), None)
    sections: dict[str | None, list[Paragraph]] = {name: [] for name in (*_SECTIONS, None)}
    for block in blocks:
        sections[_section(block)].append(block)
    given = ((key, one) for key, value in front.items() for one in (value if isinstance(value, list) else [value]))
    lines = [f"{str(key).replace('_', ' ')}: {value}" for key, value in given if isinstance(value, str)]
    fields = [block for block in (*blocks_of("\n\n".join(lines)), *blocks[:12]) if _FIELD.search(block.text)][:20]
    stated = {key.lower(): value for block in fields for key, value in _FIELD.findall(block.text)}
    status = stated.get("status") or next((block.text for block in _prose(sections["status"])), "")
    is_numbered = re.match(r"(adr[-_]?)?\d{1,4}[-_]\D", posixpath.basename(path), re.IGNORECASE)
    if not _prose(sections["decision"]) or not (status or (is_numbered and sections["rationale"])):
        return None
    name = _id_of(path)
    title = re.sub(r"^(ADR[- ]?)?\d+[.:] +", "", str(front.get("title") or title or name), flags=re.IGNORECASE)
    outcome = _prose(sections["decision"])
    decision = _opening(outcome)
    edges = list(_edges(path, status, [*fields, *sections["status"][:_MOST_LISTED]], blocks, paths))
    meta: dict[str, Any] = {"rationale": _joined(sections["rationale"]) or None, "context_edges": edges}
    meta["trigger"] = DECISION_RECORD_TRIGGER if status else None
    others = [block for block in _prose(blocks) if block not in fields and _section(block) in (None, "decision")]
    meta["evidence"] = _by_heading([block for block in others if block.text not in decision], path)
    label = "" if not status or _IN_FORCE.match(status) or edges else f" ({status.split()[0].strip('.,;').lower()})"
    # Without a successor to point to, a record that is not in force would be a decision that holds.
    is_decision = not _NOT_IN_FORCE.match(status) or any("source_id" in edge for edge in edges)
    if is_decision:
        meta |= {"decision": decision, "alternatives": list(_alternatives(sections, decision))}
    return {
        "id": name,
        "text": f"{title}{label}\n{decision}",
        "created_at": stored_time(_DATE.findall(stated.get("date", ""))[0].strip()),
        "content_type": "decision" if is_decision else None,
        "metadata": {"status": status or None},
        "meta": meta,
    }


def _section(block: Paragraph) -> str | None:
    """The outermost known heading decides, but consequences and options may be filed under the decision."""
    found = None
    for heading in (*block.context, *[block.text] * block.is_heading):
        plain = heading.lower().strip("0123456789. :")
        known = next((name for name, pattern in _SECTIONS.items() if re.fullmatch(pattern, plain)), None)
        found = None if "consequences" in plain else known if known == "options" else found or known
    return found


def _prose(blocks: list[Paragraph]) -> list[Paragraph]:
    return [block for block in blocks if not block.is_heading]


def _joined(blocks: list[Paragraph]) -> str:
    return "\n".join(block.text for block in _prose(blocks))


def _opening(blocks: list[Paragraph]) -> str:
    """As many whole blocks as make a short statement."""
    text = blocks[0].text
    for block in blocks[1:]:
        if len(text) + len(block.text) > _LONGEST_DECISION:
            break
        text += f"\n{block.text}"
    return text


def _by_heading(blocks: list[Paragraph], path: str) -> list[dict[str, str]]:
    texts: dict[str, list[str]] = {}
    for block in blocks:
        texts.setdefault(" / ".join(block.context[block.has_title :][:1]) or "Introduction", []).append(block.text)
    return [{"label": label, "excerpt": "\n".join(parts), "uri": path} for label, parts in texts.items()]


def _alternatives(sections: dict[str | None, list[Paragraph]], decision: str) -> Iterator[dict[str, Any]]:
    listed = sections["options"][1:]
    options = (
        [block for block in listed if block.is_heading] or [block for block in listed if block.depth == 1] or listed
    )
    options = options[:_MOST_LISTED]
    chosen = decision.partition("because")[0].casefold() if decision.lower().startswith("chosen option") else ""
    parts = [re.split(r": | [-–—] ", block.text, maxsplit=1) for block in options]
    best = max((name for name, *_ in parts if name.casefold() in chosen), key=len, default=None)
    for block, (name, *reason) in zip(options, parts, strict=True):
        if re.fullmatch(r"(option|alternative) \w{1,2}", name, re.IGNORECASE):
            name, reason = block.text, []
        under = [b.text for b in _prose(listed + sections["arguments"]) if {name, block.text}.intersection(b.context)]
        yield {"option": name, "reason": "\n".join(reason + under) or None, "chosen": name == best}


def _edges(
    path: str, status: str, stating: list[Paragraph], blocks: list[Paragraph], paths: Sequence[str]
) -> Iterator[dict[str, str]]:
    """A record that is replaced in part is contested by its successor: it neither holds whole nor has fallen."""
    me, seen = _id_of(path), set()
    # Where the status says "superseded" and names nobody, the body may.
    for block in [*stating, *(blocks if re.search("super[sc]eded", status, re.IGNORECASE) else ())]:
        older, newer = _SUPERSEDED.search(block.text), _SUPERSEDES.search(block.text) if block in stating else None
        if not (match := older or newer):
            continue
        relation = "contradicts" if _IN_PART.search(f"{status if older else ''} {block.text}") else "chose_over"
        for other in _named(path, block, block.text[match.end() :], paths):
            if other != me and other not in seen:
                seen.add(other)
                ends = {"source_id": other, "target_id": me} if older else {"target_id": other}
                yield ends | {"relation": relation, "rationale": block.text}


def _named(path: str, block: Paragraph, words: str, paths: Sequence[str]) -> list[str]:
    """The records that a block links to or, failing that, names by number."""
    folder = posixpath.dirname(path)
    links = [unquote(link.partition("#")[0]) for link in block.links]
    if files := [posixpath.basename(link) if "://" in link else link for link in links if link.endswith(".md")]:
        return [_id_of(posixpath.normpath(posixpath.join(folder, file))) for file in files]
    if not (number := re.match(r"\D{0,12}0*(\d+)", words)):
        return []
    numbered = re.compile(rf"(adr[-_]?)?0*{number[1]}\D", re.IGNORECASE)
    return [_id_of(p) for p in paths if posixpath.dirname(p) == folder and numbered.match(posixpath.basename(p))][:1]


def _id_of(path: str) -> str:
    return short_id(posixpath.splitext(path)[0])
