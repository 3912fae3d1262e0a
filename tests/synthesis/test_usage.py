from memsync_pipeline.synthesis.themes.usage import BREAK, Usage


def test_a_phrase_is_counted_in_every_topic_but_never_across_two_texts() -> None:
    usage = Usage({1: ["bank", "account", BREAK, "bank", BREAK], 2: ["account", BREAK, "bank", "account", BREAK]})

    assert [usage.count(key) for key in ("bank", "bank account", "account bank", "count")] == [3, 2, 0, 0]


def test_a_doubled_word_is_one_use() -> None:
    assert Usage({1: ["bye", "bye", BREAK, "bye", BREAK]}).count("bye") == 2
