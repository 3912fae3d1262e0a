"""A slice's rows as a DuckDB table, which every question about it then reads."""

import re
from collections.abc import Callable
from datetime import date
from difflib import get_close_matches
from functools import cached_property
from typing import Any, TypeVar

import duckdb

from memsync_pipeline.enrich.trackers.stored import read_trackers
from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.snapshot import insight_id
from memsync_pipeline.model.themes import Tree
from memsync_pipeline.sample.dates import real_days
from memsync_pipeline.sample.evidence import load_enriched
from memsync_pipeline.sample.privacy import is_guarded
from memsync_pipeline.sample.themes import read_tree
from memsync_pipeline.snapshots.themes import ShownTheme, shown_themes
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.scopes import ScopeState, read_states
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.warehouse.layout import Layout
from memsync_pipeline.warehouse.querying import connect, read_warehouse
from memsync_pipeline.warehouse.slices.filters import BUILT_IN, METADATA, Filter, Slice, number
from memsync_pipeline.warehouse.views import current_rows

Result = TypeVar("Result")

KEYS_LISTED = 40
SHUFFLED = "(memory_id * 648055) % 1048573"
"""An order that is spread over time, and seldom changes."""

_DAY = 86_400_000_000
"""In microseconds."""
_STANDS = " AND risk_state IS DISTINCT FROM 'dismissed'"
_IDS = re.compile("[0-9]{1,18}(,[0-9]{1,18})*")


_IS_LIST = "found ^@ '[' AND json_valid(found)"
_ITEMS = "json_extract_string(found, '$[*]')"
VALUES = f"""CASE WHEN {_IS_LIST} THEN list_distinct({_ITEMS}) WHEN found IS NULL OR found ^@ '{{' THEN []
                  WHEN suffix(found, '.0') AND NOT contains(found[:-3], '.') THEN [found[:-3]] ELSE [found] END"""
"""The JSON value `found`, which is given as text, as a list of texts: a list's items, or itself. 2.0 is 2."""


class SliceRows:
    """The slice in the warehouse, beside the store that holds its texts."""

    def __init__(self, store: Store, db: Db, duck: duckdb.DuckDBPyConnection, layout: Layout, wanted: Slice) -> None:
        states = read_states(db, [wanted.scope])
        if not states or states[0].is_unused:
            raise NotFound(f"There is no {wanted.scope}. `memsync show` lists the scopes.")
        self.db, self.slice, self.settings, self._duck = db, wanted, store.settings, duck
        self.state: ScopeState = states[0]
        self.days = real_days(db, self.state)[0]
        self.is_guarded = is_guarded(db, wanted.scope, store.settings)
        self.min_users = 1 if wanted.scope.user_id else store.settings.min_users
        self._params: dict[str, object] = {}
        self.tables = current_rows(layout)
        self.source = f"{self.tables['memories']} WHERE tenant_id = {self.bind(wanted.scope.tenant_id)}"
        """All the scope's rows, as SQL that goes after FROM and may go on with AND."""
        if wanted.scope.user_id:
            self.source += f" AND user_id = {self.bind(wanted.scope.user_id)}"

    def bind(self, value: object) -> str:
        """The SQL that stands for this value."""
        self._params[name := f"bound_{len(self._params)}_"] = value
        return f"${name}"

    def all(self, sql: str) -> list[tuple[Any, ...]]:
        return self.rows(sql).fetchall()

    def rows(self, sql: str) -> duckdb.DuckDBPyRelation:
        return self._duck.sql(sql, params=self._bound_in(sql))

    def run(self, sql: str) -> None:
        self._duck.execute(sql, self._bound_in(sql))

    def _bound_in(self, sql: str) -> dict[str, object]:
        return {name: value for name, value in self._params.items() if f"${name}" in sql}

    def memories(self, memory_ids: set[int]) -> list[Memory]:
        found = [memory for some in chunks(sorted(memory_ids)) for memory in load_enriched(self.db, self.state, some)]
        for memory in found:
            memory.topic_id = self._merged.get(memory.topic_id or 0, memory.topic_id)
        return found

    @cached_property
    def tree(self) -> Tree:
        return read_tree(self.db, self.state)

    @cached_property
    def _merged(self) -> dict[int, int]:
        return self.tree.merged_into()

    @cached_property
    def themes(self) -> list[ShownTheme]:
        return shown_themes(self.db, self.state)

    def load(self, value: str = "NULL") -> None:
        """Make the table `slice`. A row has one `value`, and of a user's equal texts with it one is `counted`."""
        conditions = [self._condition(one) for one in self.slice.filters]
        if self.slice.start or self.slice.end:
            conditions.append(
                _between(*map(times.day_number, (self.slice.start or date.min, self.slice.end or date.max)))
            )
        signals = {"risk": _STANDS, "leaving": _STANDS, "private": "", "boilerplate": ""}
        flags = ", ".join(f"list_contains(signals, '{name}'){unless} AS {name}" for name, unless in signals.items())
        joins = "".join(f"WHEN {key} THEN {into} " for key, into in self._merged.items())
        topic = f"CASE topic_id {joins}ELSE topic_id END AS topic_id" if joins else "topic_id"
        self.run(
            f"""CREATE TEMP TABLE slice AS
                SELECT memory_id, hash(user_id) AS writer, {topic}, importance, {flags}, assessed, first_pass, passing,
                       CASE WHEN {_between(*self.days)} THEN epoch_us(created_at) END AS moment,
                       floor(moment / {_DAY})::INTEGER AS day,
                       CASE WHEN risk_state = 'open' THEN risk_id END AS open_risk, severity, repeat_key,
                       replaced_by IS NOT NULL AS replaced, true AS counted, {value} AS value
                FROM {self.source} {"".join(f" AND ({condition})" for condition in conditions)}"""
        )
        # The copy that counts in the whole scope may lie outside the slice.
        self.run(
            """UPDATE slice SET counted = false WHERE repeat_key IS NOT NULL AND rowid NOT IN (
                   SELECT arg_max(rowid, (importance, -memory_id)) FROM slice WHERE repeat_key IS NOT NULL
                   GROUP BY writer, repeat_key, value)"""
        )
        if not self.all("SELECT 1 FROM slice LIMIT 1"):
            for one in self.slice.filters:
                self.require_key(one.key)

    def values(self, key: str) -> str:
        """SQL for a row's values under a key, as a list of texts."""
        if key in ("tag", "content_type"):
            return "list_distinct(tags)" if key == "tag" else "[content_type]"
        return self._of_metadata(key, VALUES)

    def _of_metadata(self, key: str, sql: str) -> str:
        """`sql` reads the key's value as `found`. The lambda has the JSON parsed once."""
        name = key.removeprefix(METADATA).replace("~", "~0").replace("/", "~1")
        paths = dict.fromkeys((name, name.replace(".", "/")))
        found = ", ".join(f"json_extract_string(metadata, {self.bind(f'/{path}')})" for path in paths)
        return f"list_transform([coalesce({found})], lambda found: {sql})[1]"

    def matches(self, tracker: str) -> str:
        """SQL for whether a row matches one of the tenant's trackers."""
        table = self.tables["tracker_matches"]
        return f"memory_id IN (SELECT memory_id FROM {table} WHERE tracker = {self.bind(tracker)})"

    def require_key(self, key: str) -> None:
        if key in BUILT_IN or self.all(f"SELECT 1 FROM {self.source} AND len({self.values(key)}) > 0 LIMIT 1"):
            return
        public = self.source + " AND NOT list_contains(signals, 'private')" * self.is_guarded
        rows = self.all(
            f"""SELECT name FROM (SELECT user_id, unnest(json_keys(metadata)) AS name FROM {public})
                GROUP BY name HAVING count(DISTINCT user_id) >= {self.min_users}
                ORDER BY count(*) DESC, name LIMIT {KEYS_LISTED + 1}"""
        )
        known = [*(shown_key(name[:100]) for (name,) in rows[:KEYS_LISTED] if name != key), *BUILT_IN]
        guess = "".join(f" Did you mean {name!r}?" for name in get_close_matches(key.lower(), known, 1))
        raise InvalidInput(
            f"No memory of {self.slice.scope} has a value for the key {key!r}.{guess} "
            f"The {'commonest ' * (len(rows) > KEYS_LISTED)}keys are: {', '.join(known)}."
        )

    def _condition(self, one: Filter) -> str:
        negation = "NOT " * (one.operator == "!=")
        if one.key == "theme":
            return f"topic_id {negation}IN (SELECT unnest({self.bind(self._topic_ids(one.value))}))"
        if one.key == "risk":
            risk_id = self.bind(risk_id_of(self.db, self.state, one.value))
            return f"{negation}coalesce(risk_state = 'open' AND risk_id = {risk_id}, false)"
        if one.key == "signal":
            public = " AND NOT list_contains(signals, 'private')" * self.is_guarded
            return f"{negation}(list_contains(signals, {self.bind(one.value)}){_STANDS}{public})"
        if one.key == "tracker":
            if one.value not in [row.name for row in read_trackers(self.db, self.state.tenant_id)]:
                raise InvalidInput(f"There is no tracker {one.value!r}. `memsync track list` shows them.")
            return negation + self.matches(one.value)
        if one.key in BUILT_IN:
            return f"{negation}list_contains({self.values(one.key)}, {self.bind(one.value)})"
        if one.operator in ("=", "!="):
            whole = re.fullmatch(r"(-?[0-9]+)(\.0+)?", one.value)
            spellings = (one.value, whole[1], f"{whole[1]}.0") if whole else (one.value,)
            test = f"{{}} IN ({', '.join(map(self.bind, spellings))})"
        else:
            test = f"TRY_CAST({{}} AS DOUBLE) {one.operator} {self.bind(number(one.value))}"
        in_list = f"len(list_filter({_ITEMS}, lambda item: {test.format('item')})) > 0"
        return negation + self._of_metadata(one.key, f"if({_IS_LIST}, {in_list}, {test.format('found')})")

    def _topic_ids(self, name: str) -> list[int]:
        everything = [*self.themes, *(child for theme in self.themes for child in theme.children)]
        for theme in everything:
            if name.casefold() in (
                str(theme.id),
                theme.title.casefold(),
                insight_id(self.slice.scope, "theme", theme.id),
            ):
                return theme.topic_ids
        # A trend counts topics, which need not make up a theme that is shown.
        topic_ids = list(map(int, name.split(","))) if _IDS.fullmatch(name) else []
        if any(key in theme.topic_ids for theme in self.themes for key in topic_ids):
            return topic_ids
        known = "; ".join(f"{theme.id} {theme.title}" for theme in self.themes[:KEYS_LISTED])
        raise InvalidInput(f"There is no theme {name!r} for {self.slice.scope}. Give an id or a title: {known}.")


def _between(first_day: int, last_day: int) -> str:
    return f"epoch_us(created_at) BETWEEN {first_day * _DAY} AND {(last_day + 1) * _DAY - 1}"


def shown_key(name: str) -> str:
    """A metadata key as a filter names it."""
    return METADATA + name if name in (*BUILT_IN, "tags") or name.startswith(METADATA) else name


def risk_id_of(db: Db, state: ScopeState, name: int | str) -> int:
    """One of the scope's open risks, by its `risk_id` or its insight's id."""
    open_ids = db.column("SELECT risk_id FROM risks WHERE scope_id = :id ORDER BY priority DESC", id=state.scope_id)
    for risk_id in open_ids:
        if str(name) in (str(risk_id), insight_id(state.scope, "risk", risk_id)):
            return int(risk_id)
    raise NotFound(
        f"There is no open risk {str(name)[:100]!r} for {state.scope}. Give the `id` or `risk_id` of a risk that has "
        "both in `memsync show --json`."
    )


def answer(store: Store, wanted: Slice, question: Callable[[SliceRows], Result]) -> Result:
    def read(layout: Layout) -> Result:
        with connect() as duck, store.read() as db:
            return question(SliceRows(store, db, duck, layout, wanted))

    return read_warehouse(store, read)
