"""Options that the commands of the why plane share."""

from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

if TYPE_CHECKING:
    from memsync_pipeline.model.why.records import Gate

StoreName = Literal["episodic", "semantic", "procedural", "emotional", "working"]
RecordId = Annotated[str, typer.Argument(metavar="ID", help="A UUID, your own id or a memory_id.", show_default=False)]
SessionFilter = Annotated[str | None, typer.Option("--session-id", help="Only this session's entries.")]
IncludeScratch = Annotated[bool, typer.Option("--include-private-scratch", help="Take scratch entries too.")]
IncludeSealed = Annotated[bool, typer.Option("--include-sealed", help="Take sealed entries too.")]
SecrecyLevels = Annotated[
    str | None, typer.Option("--secrecy-levels", help="Levels to take, separated by commas. Default: public,sensitive.")
]


def listed(value: str | None) -> list[str] | None:
    return None if value is None else [item.strip() for item in value.split(",") if item.strip()]


def choices(option: str, value: str | None, allowed: tuple[str, ...]) -> list[str] | None:
    items = listed(value)
    if items is not None and (not items or not set(items) <= set(allowed)):
        raise typer.BadParameter(f"Use one or more of {', '.join(allowed)}.", param_hint=option)
    return items


def gate(scratch: bool, sealed: bool, secrecy_levels: str | None) -> "Gate":
    from memsync_pipeline.model.why.records import Gate, SecrecyLevel

    levels = choices("--secrecy-levels", secrecy_levels, get_args(SecrecyLevel))
    return Gate.model_validate({"include_private_scratch": scratch, "include_sealed": sealed, "secrecy_levels": levels})
