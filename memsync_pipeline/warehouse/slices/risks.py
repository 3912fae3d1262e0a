"""A slice's open risks, counted and ranked as the running totals count and rank a scope's."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from memsync_pipeline.enrich.risks.totals import RiskTotal, priority
from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import GRAVE, Risk
from memsync_pipeline.sample.risks import GRAVEST, LEADING, MEMBERS, aged_priority, risk_among
from memsync_pipeline.warehouse.slices.selection import SliceRows

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment_of(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)


def _stored(microseconds: int | None) -> str:
    return times.to_stored(moment) if (moment := moment_of(microseconds)) else ""


def leading_risks(selection: SliceRows, as_of: datetime | None) -> tuple[list[Risk], int]:
    """Those that may be shown, in order, and how many are open."""
    totals = risk_totals(selection)
    if as_of and not selection.state.user_id:
        since = times.to_stored(as_of - PASSING)
        totals = [total for total in totals if total.lasting or total.last_seen >= since]
    shared = [total for total in totals if total.users >= selection.min_users]
    shared.sort(key=lambda total: (aged_priority(as_of, total), total.risk_id), reverse=True)
    grave = sorted((total for total in shared if total.severity >= GRAVE), key=lambda total: -total.severity)
    return named_risks(selection, list(dict.fromkeys(shared[:LEADING] + grave[:GRAVEST])), as_of), len(totals)


def risk_totals(selection: SliceRows, condition: str = "true") -> list[RiskTotal]:
    rows = selection.all(
        f"""SELECT open_risk, sum(raised), sum(texts), sum(lasting), sum(quotable), sum(left_in), sum(severity_sum),
                   count(*), count(*) FILTER (left_in > 0), sum(greatest(texts, 1)), max(gravest), min(first), max(last)
            FROM (SELECT open_risk, count(*) AS raised, count(*) FILTER (counted) AS texts,
                         count(*) FILTER (NOT passing) AS lasting, count(*) FILTER (NOT private) AS quotable,
                         count(*) FILTER (leaving) AS left_in, sum(round(severity * 1000)::BIGINT) AS severity_sum,
                         max(severity) AS gravest, min(moment) AS first, max(moment) AS last
                  FROM slice WHERE open_risk IS NOT NULL AND {condition} GROUP BY open_risk, writer)
            GROUP BY open_risk HAVING {"sum(quotable) > 0" if selection.is_guarded else "true"} ORDER BY open_risk"""
    )
    scope_id = selection.state.scope_id
    totals = (RiskTotal._make((scope_id, row[0], None, *row[1:11], *map(_stored, row[11:]), 0)) for row in rows)
    return [total._replace(priority=priority(total)) for total in totals]


def named_risks(
    selection: SliceRows, totals: Sequence[RiskTotal], as_of: datetime | None, condition: str = "true"
) -> list[Risk]:
    """Each named and cited from its newest memories in the slice, and its gravest."""
    rows = selection.all(
        f"""SELECT open_risk, list_append(arg_max(memory_id, (coalesce(moment, 0), memory_id), {MEMBERS}),
                                          arg_max(memory_id, (severity, memory_id)))
            FROM slice
            WHERE open_risk IN (SELECT unnest({selection.bind([total.risk_id for total in totals])}::BIGINT[]))
              AND {condition} {"AND NOT private" * selection.is_guarded} GROUP BY open_risk"""
    )
    members = dict(rows)
    risks = (
        risk_among(selection.db, total, aged_priority(as_of, total), members[total.risk_id])
        for total in totals
        if total.risk_id in members
    )
    return sorted(filter(None, risks), key=lambda risk: -risk.priority)
