from memsync_pipeline.synthesis.wording import QUOTE_LENGTH, clause
from memsync_pipeline.text.sentences import MAX_SENTENCE, sentence_spans


def test_an_abbreviation_ends_no_sentence():
    text = "Dr. Li of Orbit Inc. owes ca. 40% of it. What now?\n- Call her 😀 today"

    assert [text[start:end] for start, end in sentence_spans(text)] == [
        "Dr. Li of Orbit Inc. owes ca. 40% of it.",
        "What now?",
        "- Call her 😀 today",
    ]


def test_a_text_without_stops_is_cut_between_words_and_nothing_is_lost():
    text = "word " * 400

    pieces = [text[start:end] for start, end in sentence_spans(text)]

    assert max(map(len, pieces)) <= MAX_SENTENCE
    assert " ".join(pieces) == text.strip()


def test_a_long_sentence_is_quoted_in_whole_clauses_with_an_ellipsis_at_each_cut():
    clauses = [f"the team then went through item {number} of the long agenda" for number in range(8)]
    text = ", ".join([*clauses[:4], "the supplier has gone bankrupt", *clauses[4:]])
    cue = text.index("bankrupt")

    quote = clause(text, (0, len(text)), (cue, cue + 8))

    assert quote[0] == quote[-1] == "…" and len(quote) <= QUOTE_LENGTH + 2
    assert "the supplier has gone bankrupt" in quote
    assert set(quote.strip("…").split(", ")) <= set(text.split(", "))
