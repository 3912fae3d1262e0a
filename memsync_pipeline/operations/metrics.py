"""The status as Prometheus reads it. Every name and label is written here, so no id or text can reach it."""

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.operations.monitoring import CHECKS, problems_in
from memsync_pipeline.operations.status import backlog
from memsync_pipeline.store import Store

_GAUGES = {
    "memories": "Enriched memories of the key's tenant; a user's equal texts count once.",
    "users": "Users of the key's tenant who have one.",
    "dirty_users": "Users whose snapshot is due.",
    "dirty_tenants": "Tenants whose snapshot is due.",
    "lag_seconds": "How long the longest-waiting user has been dirty.",
    "tenant_lag_seconds": "How long the longest-waiting tenant has been dirty.",
    "pending_changes": "Changes that wait for enrichment.",
    "failing_scopes": "Scopes whose last refresh failed.",
    "provisional_scopes": "Scopes whose built-in snapshot stands in for the language model's.",
    "unpublished": "Entries that wait for the warehouse.",
    "publish_lag_seconds": "How long a snapshot has waited for the warehouse.",
    "publishes": "Folders in the warehouse since it was last compacted.",
    "unfinished_erasures": "Erasures that were started and have not finished.",
}


def metrics_text(store: Store, tenant_id: str | None) -> str:
    """The backlog is the whole store's. With a `tenant_id`, other tenants' sizes are left out."""
    report = backlog(store)
    failing = {problem.check for problem in problems_in(report, store.settings)}
    with store.read() as db:
        report["memories"], report["users"] = db.run(
            f"""SELECT coalesce(sum(n), 0), coalesce(sum(users), 0)
                FROM scopes s JOIN topic_totals t ON t.scope_id = s.scope_id
                WHERE user_id = '' AND topic_id = {ALL_TOPICS} AND measure = '{MEMORIES}'
                {"AND tenant_id = :tenant" * bool(tenant_id)}""",
            tenant=tenant_id,
        ).one()
    lines = []
    for name, meaning in _GAUGES.items():
        lines += [*_heading(name, meaning), f"memsync_{name} {report[name]}"]
    lines += _heading("check_failing", "1 while this check of `memsync status --check` fails.")
    lines += (f'memsync_check_failing{{check="{check}"}} {int(check in failing)}' for check in CHECKS)
    return "\n".join(lines) + "\n"


def _heading(name: str, meaning: str) -> list[str]:
    return [f"# HELP memsync_{name} {meaning}", f"# TYPE memsync_{name} gauge"]
