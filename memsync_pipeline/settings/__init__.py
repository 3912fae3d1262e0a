"""Settings: defaults, then `memsync.toml` in the home folder, then `MEMSYNC_*` variables, then arguments."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any, get_origin

from pydantic import ConfigDict, Field, ValidationError

from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.settings.cluster import ClusterSettings
from memsync_pipeline.settings.group import Group
from memsync_pipeline.settings.language_model import LanguageModelSettings
from memsync_pipeline.settings.operations import OperationsSettings
from memsync_pipeline.settings.orchestration import OrchestrationSettings
from memsync_pipeline.settings.pipeline import PipelineSettings
from memsync_pipeline.settings.serving import ServingSettings
from memsync_pipeline.settings.sources import SourceSettings

SETTINGS_FILE = "memsync.toml"


class Settings(
    ClusterSettings,
    OperationsSettings,
    ServingSettings,
    SourceSettings,
    OrchestrationSettings,
    LanguageModelSettings,
    PipelineSettings,
    Group,
):
    """Every setting. Build it with `load_settings`."""

    model_config = ConfigDict(extra="forbid", validate_default=True, defer_build=False)

    home: Path = Field(description="The folder that holds all state.")


def load_settings(home: str | os.PathLike[str] | None = None, **overrides: Any) -> Settings:
    folder = Path(home or os.environ.get("MEMSYNC_HOME") or ".memsync").expanduser().resolve()
    given = _merged(_merged(_from_file(folder / SETTINGS_FILE), _from_variables()), {**overrides, "home": folder})
    try:
        return Settings(**given)
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: "
            + ("there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise InvalidSettings(
            f"Bad settings ({problems}). Correct {folder / SETTINGS_FILE} or the MEMSYNC_* variable of that name."
        ) from None


# pydantic-settings would do the following, but its import alone adds a tenth to the time of a short command.
def _from_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        values = tomllib.loads(path.read_bytes().decode())
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidSettings(f"{path} is not valid TOML: {error}. Correct the file.") from None
    return {name.lower(): value for name, value in values.items()}


def _from_variables() -> dict[str, Any]:
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    values: dict[str, Any] = {}
    for name, field in Settings.model_fields.items():
        if (variable := f"MEMSYNC_{name.upper()}") in variables:
            text = variables[variable]
            try:
                values[name] = json.loads(text) if get_origin(field.annotation) in (dict, list) else text
            except ValueError as error:
                raise InvalidSettings(f"{variable} is not valid JSON: {error}. Correct or unset it.") from None
    return values


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, so that a variable can hold just the secret of a source that the file describes."""
    tables = [key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)]
    return under | over | {key: _merged(under[key], over[key]) for key in tables}
