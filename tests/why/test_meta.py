import re

import pytest

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.why.meta import LEGACY_RATIONALE, complete_meta, parse_meta, stored_meta


def test_every_accepted_spelling_becomes_the_canonical_one():
    meta = parse_meta(
        {
            "alternatives": [{"option": "Full suite", "reason_dropped": "Too slow"}],
            "evidence": [{"kind": "raw_journal", "record_id": "turn-7"}],
            "context_edges": [{"target_id": "a"}],
            "edges": [{"target_id": 12, "relation": "DerivedFrom"}],
        }
    )

    assert meta["alternatives"] == [{"option": "Full suite", "reason": "Too slow"}]
    assert meta["evidence"] == [{"raw_record_id": "turn-7", "kind": "raw_journal"}]
    assert meta["context_edges"] == [
        {"target_id": "a", "relation": "context_of"},
        {"target_id": "12", "relation": "derived_from"},
    ]
    assert parse_meta(complete_meta(meta)) == meta


def test_unknown_keys_and_nanoseconds_are_kept():
    sent = {
        "reviewer": {"name": "Ada"},
        "alternatives": [{"option": "x", "reason": "one", "reason_dropped": "two"}],
        "captured_at": "2026-01-01T01:00:00.123456789+01:00",
    }

    meta = complete_meta(parse_meta(sent))

    assert meta["reviewer"] == {"name": "Ada"}
    assert meta["alternatives"][0] == {"option": "x", "reason": "one", "reason_dropped": "two", "chosen": False}
    assert meta["captured_at"] == "2026-01-01T00:00:00.123456789Z"


@pytest.mark.parametrize(
    ("sent", "status"),
    [({}, "provided"), ({"capture_status": "legacy"}, "provided"), ({"capture_status": "inferred"}, "inferred")],
)
def test_a_writers_meta_is_provided_unless_it_says_otherwise(sent, status):
    assert parse_meta(sent)["capture_status"] == status


def test_the_legacy_placeholder_is_cleared_when_a_writer_sends_it_back():
    assert parse_meta({"capture_status": "legacy", "rationale": LEGACY_RATIONALE}) == {"capture_status": "provided"}


@pytest.mark.parametrize(
    ("sent", "field"),
    [
        ({"confidence": 1.5}, "meta.confidence"),
        ({"confidence": True}, "meta.confidence"),
        ('{"confidence": NaN}', "meta.confidence"),
        ({"goals": "ship"}, "meta.goals"),
        ({"intent": "\ud800"}, "meta.intent"),
        ({"edges": [{"target_id": "a", "relation": "likes"}]}, "edges[0].relation"),
        ({"edges": [{"relation": "supports"}]}, "edges[0].target_id"),
        ({"edges": [{"target_id": "00000000-0000-0000-0000-000000000000"}]}, "edges[0].target_id"),
        ({"evidence": [{}, {"confidence": -1}]}, "meta.evidence[1].confidence"),
        ({"captured_at": "yesterday"}, "meta.captured_at"),
        ("[" * 100_000, "meta is not"),
        ([], "meta must be"),
    ],
    ids=range(12),
)
def test_bad_meta_is_refused_with_the_name_of_the_field(sent, field):
    with pytest.raises(InvalidInput, match=re.escape(field)):
        parse_meta(sent)


@pytest.mark.parametrize("column", [None, "", "{", "[]", '{"confidence": 7}', b"\xff", 3])
def test_rubbish_in_the_column_counts_as_no_meta(column):
    assert stored_meta(column) is None
