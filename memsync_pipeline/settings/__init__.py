"""Settings: defaults, then `memsync.toml` in the home folder, then `MEMSYNC_*` variables, then arguments."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.settings.alerts import AlertSettings
from memsync_pipeline.settings.cluster import ClusterSettings
from memsync_pipeline.settings.language_model import LanguageModelSettings
from memsync_pipeline.settings.operations import OperationsSettings
from memsync_pipeline.settings.orchestration import OrchestrationSettings
from memsync_pipeline.settings.pipeline import PipelineSettings
from memsync_pipeline.settings.serving import ServingSettings
from memsync_pipeline.settings.sources import SourceSettings

SETTINGS_FILE = "memsync.toml"


class Settings(
    ClusterSettings,
    AlertSettings,
    OperationsSettings,
    ServingSettings,
    SourceSettings,
    OrchestrationSettings,
    LanguageModelSettings,
    PipelineSettings,
    BaseSettings,
):
    """Every setting. Build it with `load_settings`."""

    model_config = SettingsConfigDict(env_prefix="MEMSYNC_", env_ignore_empty=True, extra="forbid")

    home: Path = Field(description="The folder that holds all state.")

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls,
        settings_cls: type[BaseSettings],
        init_settings: InitSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        **_: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Tables merge key by key, so a variable can hold just the secret of a source that the file describes."""
        file = init_settings.init_kwargs["home"] / SETTINGS_FILE
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, file)


def load_settings(home: str | os.PathLike[str] | None = None, **overrides: Any) -> Settings:
    folder = Path(home or os.environ.get("MEMSYNC_HOME") or ".memsync").expanduser().resolve()
    try:
        return Settings(**overrides, home=folder)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InvalidSettings(f"{folder / SETTINGS_FILE} is not valid TOML: {error}. Correct the file.") from None
    except SettingsError as error:
        variable = "MEMSYNC_" + str(error).split('"')[1].upper()
        raise InvalidSettings(f"{variable} is not valid JSON: {error.__cause__}. Correct or unset it.") from None
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: "
            + ("there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()
        )
        raise InvalidSettings(
            f"Bad settings ({problems}). Correct {folder / SETTINGS_FILE} or the MEMSYNC_* variable of that name."
        ) from None
