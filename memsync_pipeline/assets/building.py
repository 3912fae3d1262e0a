"""Put the assets, checks, jobs, sensors and schedules together."""

import pkgutil
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

import dagster as dg

from memsync_pipeline.assets import defs
from memsync_pipeline.assets.decorators import RESOURCES, Deferred, Namespace
from memsync_pipeline.assets.reporting import STREAMS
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
    settings = chosen["store"].process_config_and_initialize().settings()
    namespace = Namespace(_prefix(key_prefix), _upstream(upstream), settings)
    modules = [import_module(module.name) for module in pkgutil.iter_modules(defs.__path__, f"{defs.__name__}.")]
    found = dict.fromkeys(each for module in modules for each in vars(module).values() if isinstance(each, Deferred))
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # about backfill policies
        return dg.Definitions.merge(
            dg.Definitions(resources={namespace.name(name): resource for name, resource in chosen.items()}),
            *(deferred.build(namespace) for deferred in found),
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


def _upstream(upstream: Assets | Mapping[str, Assets]) -> dict[str, list[dg.AssetKey]]:
    by_stream = upstream if isinstance(upstream, Mapping) else {"memories": upstream}
    if unknown := by_stream.keys() - STREAMS.keys():
        raise InvalidInput(f"upstream has the key {min(unknown)!r}. Use {', '.join(STREAMS)}.")
    keys = {stream: _keys(assets) for stream, assets in by_stream.items()}
    # Dagster orders no steps across an external asset, so enrichment also waits for the writers themselves.
    return keys | {"enrichment": sorted({key for writers in keys.values() for key in writers})}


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
