"""Turn text into search terms, and a record into the pieces that are scored on their own."""

import zlib
from collections.abc import Iterator
from typing import Any

from memsync_pipeline.model.why.meta import Meta, has_reasons
from memsync_pipeline.text.stopwords import GRAMMAR_WORDS
from memsync_pipeline.text.tokens import stem, words


def term(word: str) -> int:
    """The checksum of the word's stem: all that the index keeps of it."""
    return zlib.crc32(stem(word).encode())


def query_terms(query: str) -> list[int]:
    """No character is an operator. Function words count only in a query that has nothing else."""
    found = words(query)
    return list(dict.fromkeys(map(term, [word for word in found if word not in GRAMMAR_WORDS] or found)))


def pieces(text: str, summary: object, meta: Meta | None) -> list[tuple[str, str]]:
    """Each searchable part of a record, with the name of its field."""
    found = [("text", text)]
    if isinstance(summary, str) and not text.startswith(summary.removesuffix("...")):
        found.append(("summary", summary))
    if meta is not None and has_reasons(meta):
        found += [(f"meta.{field}", part) for field, part in _meta_pieces(meta) if part]
    return found


def _meta_pieces(meta: Meta) -> Iterator[tuple[str, str]]:
    for field in ("intent", "rationale", "decision"):
        yield field, meta.get(field, "")
    # The trigger that we fill in would match every record to the word "store".
    if meta.get("trigger") not in ("encode.store", "encode.store_raw", "encode.update"):
        yield "trigger", meta.get("trigger", "")
    for field in ("goals", "assumptions"):
        yield from ((f"{field}[{index}]", item) for index, item in enumerate(meta.get(field, ())))
    yield "tags", " ".join(meta.get("tags", ()))
    for index, item in enumerate(meta.get("alternatives", ())):
        yield f"alternatives[{index}]", _joined(item, "option", "reason", "reason_dropped")
    seen = set()  # a dream summary repeats one label and one rationale for each source
    for field in ("evidence", "context_edges"):
        for index, item in enumerate(meta.get(field, ())):
            parts = [_joined(part, "rationale", "label", "excerpt", "uri") for part in (item, *_evidence(field, item))]
            if (text := " ".join(filter(None, parts))) not in seen:
                seen.add(text)
                yield f"{field}[{index}]", text


def _evidence(field: str, item: dict[str, Any]) -> list[dict[str, Any]]:
    return item.get("evidence", []) if field == "context_edges" else []


def _joined(item: dict[str, Any], *keys: str) -> str:
    return ": ".join(item[key] for key in keys if isinstance(item.get(key), str) and item[key])
