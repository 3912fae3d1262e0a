"""The view `user_health`. `snapshots.browse.users` ranks one tenant in the same way, from the store."""

from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.model.schemas import views
from memsync_pipeline.snapshots.browse.users import RISK_WEIGHT, RISKS_TOLD, USER_SEVERITY
from memsync_pipeline.warehouse.tables import View

_ORDER = "ORDER BY leaving DESC, weight DESC, risk_id"

VIEW = View(
    "user_health",
    views.UserHealthSchema,
    f"""WITH own AS NOT MATERIALIZED (
            SELECT *, CASE WHEN created_at <= greatest(now(), as_of) THEN created_at END AS seen_at,
                   list_contains(signals, 'leaving') AS leaving
            FROM {{memories}} LEFT JOIN (SELECT tenant_id, as_of FROM {{snapshots}} WHERE scope = 'tenant')
            USING (tenant_id)
        ), users AS (
            SELECT tenant_id, user_id, max(seen_at) AS last_seen, count(*) FILTER (copies > 0) AS memory_count,
                   count(*) FILTER (copies > 0 AND NOT assessed) AS unassessed_count
            FROM own GROUP BY ALL
        ), risks AS (
            SELECT tenant_id, user_id, risk_id, bool_or(leaving) AS leaving, bool_and(passing) AS passing,
                   arg_max(memory_id, (replaced_by IS NULL, leaving, round(severity, 1), memory_id)) AS memory_id,
                   (epoch(any_value(newest)) - epoch(max(seen_at))) / 86400 AS age,
                   max(severity) AS gravest, count(*) AS raised
            FROM own JOIN (SELECT tenant_id, max(last_seen) AS newest FROM users GROUP BY ALL) USING (tenant_id)
            WHERE risk_state = 'open' AND NOT list_contains(signals, 'private')
            GROUP BY tenant_id, user_id, risk_id
        )
        SELECT u.*, {USER_SEVERITY} AS severity, coalesce(n, 0) AS open_risks, coalesce(is_leaving, false) AS leaving,
               coalesce(by_weight[:{RISKS_TOLD}], []) AS risk_ids, coalesce(telling[:{RISKS_TOLD}], []) AS memory_ids
        FROM users u LEFT JOIN (
            SELECT tenant_id, user_id, max(weight) AS heaviest, sum(weight) AS total, count(*) AS n,
                   bool_or(leaving) AS is_leaving, list(risk_id {_ORDER}) AS by_weight,
                   list(memory_id {_ORDER}) AS telling
            FROM (SELECT *, {RISK_WEIGHT} AS weight FROM risks)
            WHERE NOT (passing AND coalesce(age, 0) > {PASSING.days}) GROUP BY ALL
        ) USING (tenant_id, user_id)""",
)
