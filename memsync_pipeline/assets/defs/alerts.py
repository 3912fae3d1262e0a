"""The sensor that delivers alerts."""

import dagster as dg

from memsync_pipeline.assets.decorators import sensor
from memsync_pipeline.operations.alerts.sending import send_alerts
from memsync_pipeline.resources import StoreResource

_SECONDS = 30
"""Dagster gives a tick a minute."""


@sensor()
def alerts(context: dg.SensorEvaluationContext, store: StoreResource) -> dg.SkipReason:
    """Sends what the rules under `[alerts]` in memsync.toml choose. It launches no run, which would take longer."""
    if not store.settings().alerts:
        return dg.SkipReason("memsync.toml has no alert rule.")
    with store.open() as opened:
        deliveries = send_alerts(opened, back_off=True, seconds=_SECONDS)
    return dg.SkipReason(
        " ".join(f"{one['rule']}: {one['sent']:,} sent. {one['error'] or ''}".strip() for one in deliveries)
    )
