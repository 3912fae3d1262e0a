"""Run the real definitions in this process."""

from functools import cache, cached_property

import dagster as dg

from memsync_pipeline import build_definitions
from memsync_pipeline.assets.partitions import partition_key

QUIET = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}


@cache
def default_definitions():
    """Steps read MEMSYNC_HOME and the settings when they run, so one copy serves every test."""
    return build_definitions(key_prefix=())


class Pipeline:
    def __init__(self, instance, definitions=None):
        self.instance = instance
        self.definitions = definitions or default_definitions()

    @cached_property
    def repository(self):
        return self.definitions.get_repository_def()

    def run(self, job, scope=None, config=None):
        return self.repository.get_job(job).execute_in_process(
            config, instance=self.instance, partition_key=scope and partition_key(scope), raise_on_error=False
        )

    def materialize(self, *names, scope=None, tags=None, checks=False):
        if scope:
            self.instance.add_dynamic_partitions(f"{scope.kind}s", [partition_key(scope)])
        job = self.definitions.resolve_implicit_global_asset_job_def().get_subset(
            asset_selection={dg.AssetKey(name) for name in names}, asset_check_selection=None if checks else set()
        )
        key = scope and partition_key(scope)
        return job.execute_in_process(QUIET, instance=self.instance, partition_key=key, tags=tags, raise_on_error=False)

    def check(self, *names):
        keys = {dg.AssetCheckKey(dg.AssetKey(asset), name) for asset, name in names}
        job = self.repository.get_job("check_warehouse").get_subset(asset_selection=set(), asset_check_selection=keys)
        return job.execute_in_process(QUIET, instance=self.instance)

    def tick(self, sensor="dirty_users", cursor=None):
        with dg.build_sensor_context(
            self.instance, cursor, resources=self.definitions.resources, repository_def=self.repository
        ) as context:
            return self.repository.get_sensor_def(sensor).evaluate_tick(context)

    def schedule_tick(self, schedule):
        """Needs an instance that is stored in files."""
        with dg.build_schedule_context(
            self.instance, resources=self.definitions.resources, repository_def=self.repository
        ) as context:
            return self.repository.get_schedule_def(schedule).evaluate_tick(context)


def reported(result, asset):
    """The metadata of an asset's materializations in a run, by partition."""
    events = (event.materialization for event in result.get_asset_materialization_events())
    return {
        event.partition: {name: entry.value for name, entry in event.metadata.items()}
        for event in events
        if event.asset_key.path[-1] == asset
    }


def shown(instance, asset, partition):
    """The metadata on a partition's page in the UI, or None if it is missing."""
    found = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey(asset), [partition]), limit=1)
    for record in found.records:
        return {name: entry.value for name, entry in record.asset_materialization.metadata.items()}


def failed_checks(result):
    return {(c.asset_key.path[-1], c.check_name): c for c in result.get_asset_check_evaluations() if not c.passed}


def failure_message(result):
    return result.get_step_failure_events()[0].step_failure_data.error.message


def files_with(word, folder):
    return [path for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes().lower()]


def break_synthesis(monkeypatch, user):
    """Synthesis fails for this user with an error that quotes their memories, as a library's might."""
    from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser

    working = BuiltinSynthesiser.synthesise

    def synthesise(self, evidence):
        if evidence.scope.user_id == user:
            raise ValueError(repr(evidence))
        return working(self, evidence)

    monkeypatch.setattr(BuiltinSynthesiser, "synthesise", synthesise)
