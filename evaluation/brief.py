"""How many of a person's notable events their brief covers, against their newest memories cut to the same length."""

import re
from collections.abc import Iterator, Sequence

from evaluation.data import DataFolder, Row, grouped
from evaluation.product import loaded
from evaluation.scores import Score, share_text
from memsync_pipeline.text.embedders import count_tokens, embed

BUDGETS = (400, 1500)


def events(data: DataFolder) -> Iterator[Score]:
    rows = data.memories("locomo")
    memories, notable = grouped(rows, "user_id"), grouped(data.gold("locomo", "events"), "user_id")
    texts = {row["id"]: row["text"] for row in rows}
    with loaded(rows) as product:
        source_ids = product.source_ids()
        for budget in BUDGETS:
            told, newest, dated = {}, {}, {}
            for user, own in memories.items():
                brief = product.brief(own[0]["tenant_id"], user, max_tokens=budget)
                told[user] = {source_ids[int(key)] for key in re.findall(r"^\S+ #(\d+) ", brief, re.MULTILINE)}
                newest[user] = _newest(own, count_tokens(brief))
                dated[user] = _newest(own, count_tokens(brief), count_tokens("2023-01-01 #100"))
            for measure, holders in (("a memory of its chat", _of_its_chat), ("the memory nearest to it", _nearest)):
                sought = [(user, holders(event, texts)) for user, own in notable.items() for event in own]
                ours, bare, alike = (
                    share_text(bool(cited[user] & ids) for user, ids in sought) for cited in (told, newest, dated)
                )
                baseline = f"newest {bare}; dated {alike}"
                yield Score(f"`locomo` events with {measure} in a brief of {budget:,} tokens", ours, baseline)


def _of_its_chat(event: Row, _texts: dict[str, str]) -> set[str]:
    return set(event["chat_memory_ids"])


def _nearest(event: Row, texts: dict[str, str]) -> set[str]:
    """The labels name only an event's chat. Of its memories, the closest in meaning is taken to tell the event."""
    if not (ids := event["chat_memory_ids"]):
        return set()
    vectors = embed([event["event"], *(texts[key] for key in ids)])
    return {ids[int((vectors[1:] @ vectors[0]).argmax())]}


def _newest(rows: Sequence[Row], tokens: int, label: int = 0) -> set[str]:
    """`label` is what each line pays for a date and an id."""
    kept = set()
    for row in sorted(rows, key=lambda row: row["created_at"], reverse=True):
        tokens -= count_tokens(row["text"]) + label + 1
        if tokens < 0:
            break
        kept.add(row["id"])
    return kept
