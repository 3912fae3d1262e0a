"""Materialize the assets of some tenants in this process, without the daemon."""

import warnings
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

import dagster as dg

from memsync_pipeline.assets.building import build_definitions
from memsync_pipeline.assets.instance import open_instance
from memsync_pipeline.assets.partitions import KINDS, partition_key
from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.resources import StoreResource

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize_tenants(store: StoreResource, tenants: Collection[str], on_progress: Callable[[str], None]) -> None:
    """Run the streams, these tenants' users, the tenants and the why views, each with its checks."""
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        job = build_definitions(key_prefix=(), resources={"store": store}).resolve_implicit_global_asset_job_def()

    def run(label: str, groups: Sequence[str], keys: Sequence[str] = ()) -> None:
        on_progress(label)
        tags = (
            {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}
            if keys
            else {}
        )
        selection = dg.AssetSelection.groups(*groups).resolve(job.asset_layer.asset_graph)
        result = job.execute_in_process(
            _QUIET, instance=instance, asset_selection=list(selection), tags=tags, raise_on_error=False
        )
        for event in result.get_step_failure_events():
            error = event.step_failure_data.error
            raise RefreshFailed(f"Dagster's step {event.step_key} failed. {error.message.strip() if error else ''}")

    tenant_keys = {partition_key(Scope(tenant)) for tenant in tenants}
    with open_instance(store.settings().home) as instance:
        run("the streams, their enrichment and the why views", ["streams", "why"])
        for kind in KINDS:
            # A run covers a range of partitions, and other tenants' may lie between ours.
            registered = instance.get_dynamic_partitions(f"{kind}s")
            for wanted, neighbours in groupby(registered, lambda key: key.partition("/")[0] in tenant_keys):
                if wanted:
                    keys = list(neighbours)
                    run(f"the samples, syntheses and snapshots of {len(keys)} {kind}s", [f"{kind}s"], keys)
