"""Materialize the demo's assets in this process, without the daemon."""

import warnings
from collections.abc import Callable, Collection
from itertools import groupby
from pathlib import Path

import dagster as dg

from memsync_pipeline.assets.building import build_definitions
from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.assets.partitions import KINDS
from memsync_pipeline.assets.previews import DEMO_TENANTS
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.resources import StoreResource


def materialize_demo(home: Path, tenants: Collection[str], on_progress: Callable[[str], None]) -> None:
    """Run enrichment and the why views, these tenants' users, and the tenants, each with its checks."""
    (home / DEMO_TENANTS).write_text("\n".join(tenants), encoding="utf-8")
    definitions = build_definitions(key_prefix=(), resources={"store": StoreResource(home=str(home))})

    def run(label: str, selection: dg.AssetSelection, **partition_range: str) -> None:
        on_progress(label)
        result = dg.materialize(
            [*(definitions.assets or ()), *(definitions.asset_checks or ())],  # type: ignore[list-item]
            {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance,
            definitions.resources,
            selection=selection,
            tags={f"dagster/asset_partition_range_{end}": key for end, key in partition_range.items()},
            raise_on_error=False,
        )
        for event in result.get_step_failure_events():
            error = event.step_failure_data.error
            raise RefreshFailed(f"Dagster's step {event.step_key} failed. {error.message.strip() if error else ''}")

    with open_instance(home) as instance, warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        run("the enrichment, the why views and the trackers", dg.AssetSelection.groups("streams", "why", "trackers"))
        for kind in KINDS:
            # A run covers a range of partitions, and other tenants' may lie between ours.
            registered = instance.get_dynamic_partitions(f"{kind}s")
            for wanted, neighbours in groupby(registered, lambda key: key.partition("/")[0] in tenants):
                if wanted and (keys := list(neighbours)):
                    label = f"the samples, syntheses and snapshots of {len(keys)} {kind}s"
                    run(label, dg.AssetSelection.groups(f"{kind}s"), start=keys[0], end=keys[-1])
