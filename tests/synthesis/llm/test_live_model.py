"""Against a real server: set MEMSYNC_TEST_LLM_URL, as docs/language-model.md describes."""

import os

import pytest

URL = os.environ.get("MEMSYNC_TEST_LLM_URL")
MODEL = os.environ.get("MEMSYNC_TEST_LLM_MODEL", "local")

pytestmark = [pytest.mark.live_model, pytest.mark.skipif(not URL, reason="set MEMSYNC_TEST_LLM_URL")]


def test_a_real_model_writes_a_grounded_snapshot_once(team):
    engine = team(llm_model=MODEL, llm_base_url=URL, llm_reply_tokens=1200, llm_timeout_seconds=600)

    snapshot = engine.snapshot("acme", "ana")
    again = engine.snapshot("acme", "ana", force=True)

    assert snapshot["synthesiser"] == f"llm:{MODEL}"
    cited = {
        key for name in ("themes", "risks", "skepticism_points") for i in snapshot[name] for key in i["memory_ids"]
    }
    assert cited
    assert cited <= set(engine.sql("SELECT memory_id FROM memories")["memory_id"])
    assert again["version"] == snapshot["version"]
    first, second = engine.sql("SELECT * FROM model_usage ORDER BY computed_at").to_dicts()
    assert first["completion_tokens"] > 0
    assert (second["calls"], second["cached_groups"]) == (0, 1)
