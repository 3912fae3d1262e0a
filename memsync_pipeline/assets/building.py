"""Put the assets, checks, jobs, sensors and schedules together."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import dagster as dg

from memsync_pipeline.assets.checks import snapshot_checks
from memsync_pipeline.assets.dirty_users import dirty_users_job
from memsync_pipeline.assets.freshness import freshness_definitions
from memsync_pipeline.assets.intake import INTAKE, intake_definitions
from memsync_pipeline.assets.maintenance import maintenance_definitions
from memsync_pipeline.assets.partitions import KINDS
from memsync_pipeline.assets.recompute import recompute_definitions
from memsync_pipeline.assets.sensor import dirty_users_sensor
from memsync_pipeline.assets.snapshots import snapshot_definitions
from memsync_pipeline.assets.streams import STREAMS, stream_definitions
from memsync_pipeline.assets.why import why_assets, why_checks
from memsync_pipeline.assets.wiring import RESOURCES, Wiring
from memsync_pipeline.errors import InvalidInput

Asset = str | dg.AssetKey | dg.AssetSpec | dg.AssetsDefinition
Assets = Asset | Iterable[Asset | Sequence[str]]


def build_definitions(
    key_prefix: str | Sequence[str] = "memsync",
    upstream: Assets | Mapping[str, Assets] = (),
    resources: Mapping[str, Any] | None = None,
) -> dg.Definitions:
    """The pipeline's definitions, for `dagster.Definitions.merge`.

    `key_prefix` goes before every asset key and every other name. `upstream` lists the assets that write memories to
    the store, or maps `memories`, `events` and `recalls` to such lists. `resources` replaces any of `store`,
    `warehouse` and `synthesiser` with an instance of its class from `memsync_pipeline.resources`.
    """
    chosen = _resources(resources or {})
    wiring = Wiring(_prefix(key_prefix), chosen["store"].process_config_and_initialize().settings())
    feeds = {stream: [*keys, *map(wiring.key, INTAKE[stream])] for stream, keys in _feeds(upstream).items()}
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # about backfill policies
        dirty_job = dirty_users_job(wiring)
        checks = [*snapshot_checks(wiring), *why_checks(wiring)]
        return dg.Definitions.merge(
            dg.Definitions(
                assets=why_assets(wiring),
                asset_checks=checks,
                jobs=[dirty_job],
                sensors=[dirty_users_sensor(wiring, dirty_job)],
                resources={wiring.name(name): resource for name, resource in chosen.items()},
            ),
            intake_definitions(wiring),
            stream_definitions(wiring, feeds),
            *(snapshot_definitions(wiring, kind) for kind in KINDS),
            recompute_definitions(wiring),
            freshness_definitions(wiring),
            maintenance_definitions(wiring, checks),
        )


def _prefix(key_prefix: str | Sequence[str]) -> tuple[str, ...]:
    parts = tuple(filter(None, key_prefix.split("/")) if isinstance(key_prefix, str) else key_prefix)
    if not all(re.fullmatch(r"\w+", part, re.ASCII) for part in parts):
        raise InvalidInput(f"key_prefix is {key_prefix!r}. Use ASCII letters, digits and underscores in each part.")
    return parts


def _resources(given: Mapping[str, Any]) -> dict[str, Any]:
    for name, resource in given.items():
        if name not in RESOURCES:
            raise InvalidInput(f"resources has the key {name!r}. Use {', '.join(RESOURCES)}.")
        if not isinstance(resource, RESOURCES[name]):
            raise InvalidInput(f"resources[{name!r}] must be a memsync_pipeline.resources.{RESOURCES[name].__name__}.")
    return {name: given[name] if name in given else default() for name, default in RESOURCES.items()}


def _feeds(upstream: Assets | Mapping[str, Assets]) -> dict[str, list[dg.AssetKey]]:
    by_stream = upstream if isinstance(upstream, Mapping) else {"memories": upstream}
    if unknown := by_stream.keys() - STREAMS.keys():
        raise InvalidInput(f"upstream has the key {min(unknown)!r}. Use {', '.join(STREAMS)}.")
    return {stream: _keys(by_stream.get(stream, ())) for stream in STREAMS}


def _keys(assets: Assets) -> list[dg.AssetKey]:
    keys: list[dg.AssetKey] = []
    for asset in [assets] if isinstance(assets, Asset) else assets:
        if isinstance(asset, dg.AssetsDefinition):
            keys += sorted(asset.keys)
        elif isinstance(asset, str):
            keys.append(dg.AssetKey.from_user_string(asset))
        else:
            keys.append(dg.AssetDep(asset).asset_key)
    return keys
