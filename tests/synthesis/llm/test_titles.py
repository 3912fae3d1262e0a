import json

from memsync_pipeline import Engine
from tests.synthesis.test_theme_tree import rows


def test_one_cached_call_names_a_tenants_themes(stub):
    def answer(exchange):
        if "themes" not in exchange.data:
            return exchange.say(exchange.answer())
        cited = {memory["theme"]: memory["id"] for memory in exchange.data["memories"]}
        themes = [exchange.insight(f"Area {chr(65 + n)}", memory_ids=[key]) for n, key in enumerate(cited.values())]
        return exchange.say(json.dumps({"themes": themes, "risks": [], "skepticism_points": [], "summary": ""}))

    stub.usual = answer
    with Engine(reader=False) as engine:
        engine.ingest(rows(0, 240))
        first = engine.snapshot("acme")
        engine.ingest(rows(240, 1))
        second = engine.snapshot("acme", force=True)
        in_view = set(engine.sql("SELECT title FROM themes")["title"])

    titles = {theme["title"] for theme in first["themes"]}
    assert len(titles) >= 6
    assert all(title.startswith("Area ") for title in titles)
    assert {theme["title"] for theme in second["themes"]} == titles == in_view - {"Other"}
    assert sum("themes" in request.data for request in stub.requests) == 1
