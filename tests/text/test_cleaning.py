import pytest

from memsync_pipeline.text.cleaning import clean, plain


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @harbourair: my bag is lost http://t.co/a1B2c3 #fail", "my bag is lost fail"),
        ("<p>Fish &amp; chips aren&#39;t **hot**</p>", "Fish & chips aren't hot"),
        ("On XX/XX/2019 I paid XXXX XXXX {$45.00} by [card].", "On I paid $45.00 by."),
        ("[2026-03-04 10:15:02] Backup finished", "Backup finished"),
        ("The printer jams.\n\nKind regards,\nAda Byron\nOffice manager", "The printer jams."),
        ("The printer jams.\n-- \nAda, at the front desk.", "The printer jams."),
    ],
)
def test_noise_goes_and_spans_still_index_the_original(text, expected):
    assert plain(text) == expected
    assert len(clean(text)) == len(text)


@pytest.mark.parametrize(
    "text", ["Meet on 2026-03-04 at 10:15", "Use @app.get in C# if a < b", "Ordered size XXL", "Returns List<int>"]
)
def test_what_the_writer_said_stays(text):
    assert clean(text) == text
