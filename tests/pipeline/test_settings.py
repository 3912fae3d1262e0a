"""Where settings come from, and which source wins."""

import pytest

from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.settings import load_settings


def test_arguments_override_variables_which_override_the_file(tmp_path, monkeypatch):
    (tmp_path / "memsync.toml").write_text("TOP_K = 1\nlast_n = 1\nper_topic = 1")
    monkeypatch.setenv("MEMSYNC_TOP_K", "")
    monkeypatch.setenv("memsync_last_n", "2")
    monkeypatch.setenv("MEMSYNC_PER_TOPIC", "2")

    settings = load_settings(tmp_path, per_topic=3)

    assert (settings.top_k, settings.last_n, settings.per_topic) == (1, 2, 3)


def test_a_variable_can_hold_just_the_secret_of_a_source(tmp_path, monkeypatch):
    (tmp_path / "memsync.toml").write_text('[sources.crm]\nquery = "SELECT 1"\ncursor = "id"')
    monkeypatch.setenv("MEMSYNC_SOURCES", '{"crm": {"url": "sqlite:///crm.db"}}')

    source = load_settings(tmp_path).sources["crm"]

    assert (source.url.get_secret_value(), source.cursor) == ("sqlite:///crm.db", "id")


def test_a_variable_with_broken_json_is_named_but_not_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMSYNC_SOURCES", '{"crm": secret')

    with pytest.raises(InvalidSettings, match="MEMSYNC_SOURCES is not valid JSON") as error:
        load_settings(tmp_path)

    assert "secret" not in str(error.value)
