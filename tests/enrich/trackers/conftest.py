import pytest

LEAVING = [
    "I want to cancel my subscription.",
    "Please cancel our plan at the end of the month.",
    "The dashboard is pretty. How do I cancel the account? The charts load quickly.",
]
OTHER = [
    "The invoice for March shows the wrong address.",
    "Exports to CSV take several minutes.",
    "I prefer the dark theme in the editor.",
    "We hired two engineers in Lisbon.",
    "The mobile app crashes when I open a photo.",
    "Our quarterly review is on Friday.",
    "Search finds nothing when a name has accents.",
    "I am learning to bake sourdough bread.",
    "The new onboarding video is helpful.",
]


def memory(number, text, user=None, day="2026-03-02"):
    return {
        "tenant_id": "acme",
        "user_id": user or f"u{number % 4}",
        "id": f"m{number}",
        "text": text,
        "created_at": day,
    }


ROWS = [memory(n, text, day=f"2026-03-{2 + 2 * n:02}") for n, text in enumerate(LEAVING + OTHER)]


def matched(engine, name="churn"):
    return set(engine.sql("SELECT source_id FROM tracker_matches WHERE tracker = ?", [name])["source_id"])


@pytest.fixture
def tracked(engine):
    engine.ingest(ROWS)
    engine.track("churn", "talks about cancelling", "acme")
    return engine
