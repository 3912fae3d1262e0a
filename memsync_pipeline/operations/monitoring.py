"""What needs a person. `memsync status --check` and Dagster's freshness checks both report these."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.durations import describe_seconds
from memsync_pipeline.operations.status import backlog
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.warehouse.layout import STORE_LOST

Check = Literal["user_lag", "tenant_lag", "failures", "publishing", "sources", "erasures"]

CHECKS: dict[Check, str] = {
    "user_lag": "No user has been dirty for longer than `max_lag_minutes`.",
    "tenant_lag": "No tenant has been dirty for longer than `max_tenant_lag_hours`.",
    "failures": "No scope or alert rule is failing, and the language model is answering.",
    "publishing": "No snapshot has waited for the warehouse for longer than `max_lag_minutes`.",
    "sources": "Every configured source is pulled without error and still delivers rows.",
    "erasures": "Every erasure that was started has finished.",
}

MODEL_ATTEMPTS = 3
"""A built-in snapshot stands in when the model does not answer, so the first misses wake nobody."""


class Problem(NamedTuple):
    check: Check
    message: str


def problems(store: Store) -> list[Problem]:
    return problems_in(backlog(store), store.settings)


def problems_in(
    report: Mapping[str, Any], settings: Settings, max_lag: float | None = None, max_tenant_lag: float | None = None
) -> list[Problem]:
    """Judge a `status` or `backlog`. Limits, in seconds, replace the settings; `max_lag` alone replaces both."""
    if max_tenant_lag is None:
        max_tenant_lag = settings.max_tenant_lag_hours * 3600 if max_lag is None else max_lag
    if max_lag is None:
        max_lag = settings.max_lag_minutes * 60
    found = [*_lags(report, max_lag, max_tenant_lag), *_failures(report), *_sources(report)]
    if report["store_lost"]:
        found.append(Problem("publishing", f"{STORE_LOST} Restore a backup."))
    if count := report["unfinished_erasures"]:
        found.append(Problem("erasures", f"Unfinished erasures: {count:,}. `memsync compact` finishes them."))
    return found


def _lags(report: Mapping[str, Any], limit: float, tenant_limit: float) -> Iterator[Problem]:
    lags: list[tuple[Check, str, float, float]] = [
        ("user_lag", "A user has been dirty", report["lag_seconds"], limit),
        ("tenant_lag", "A tenant has been dirty", report["tenant_lag_seconds"], tenant_limit),
        ("publishing", "A snapshot has been unpublished", report["publish_lag_seconds"], limit),
    ]
    for check, subject, seconds, allowed in lags:
        if seconds > allowed:
            advice = "Check that Dagster's daemon is running, or run `memsync refresh`."
            if check == "tenant_lag":
                advice += " Tenants wait for `tenant_cron`; --max-tenant-lag gives them a limit of their own."
            yield Problem(
                check,
                f"{subject} for {describe_seconds(seconds)}, and the limit is {describe_seconds(allowed)}. {advice}",
            )


def _failures(report: Mapping[str, Any]) -> Iterator[Problem]:
    for rule in report["alerts"]:
        if rule["error"]:
            advice = "`memsync alerts send` tries again."
            yield Problem("failures", f"Alert rule {rule['rule']!r} is failing. {rule['error']} {advice}")
    if report["failing_scopes"]:
        first = report["failures"][0]
        yield Problem(
            "failures",
            f"Failing scopes: {report['failing_scopes']:,}, such as {Scope(first['tenant_id'], first['user_id'])}. "
            f"{first['reason'].rstrip('.')}. `memsync refresh` tries them again.",
        )
    if any(failure["provisional"] and failure["attempts"] >= MODEL_ATTEMPTS for failure in report["failures"]):
        yield Problem(
            "failures",
            f"Scopes for which the language model gives no answer: {report['provisional_scopes']:,}. "
            "Built-in snapshots stand in. Check the model's server and the token budget.",
        )


def _sources(report: Mapping[str, Any]) -> Iterator[Problem]:
    for source in report["sources"]:
        name = f"Source {source['name']!r}"
        if source["error"]:
            yield Problem("sources", f"{name} failed its last pull. {source['error']}")
        elif source["pulled_at"] is None:
            yield Problem("sources", f"{name} has never been pulled. Run `memsync pull`, or start `memsync ui`.")
        elif source["quiet"]:
            since = f"since {source['delivered_at']}" if source["delivered_at"] else "yet"
            yield Problem(
                "sources", f"{name} has delivered nothing {since}. Check its writer, or raise its `quiet_hours`."
            )
