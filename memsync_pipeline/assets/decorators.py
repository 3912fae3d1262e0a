"""Dagster's decorators, deferred until `build_definitions` knows the prefix of every name.

A function asks for what it needs by parameter name: `context` first, then `config`, `store`, `warehouse`,
`synthesiser` or `namespace`. Its errors are stripped of memory text, and its run keeps a heartbeat.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import wraps
from typing import Any

import dagster as dg

from memsync_pipeline.assets.instance.runs import heartbeat, why_not_launch
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.resources import StoreResource, SynthesiserResource, WarehouseResource
from memsync_pipeline.settings import Settings
from memsync_pipeline.store.failures import describe

Function = Callable[..., Any]

RESOURCES = {"store": StoreResource, "warehouse": WarehouseResource, "synthesiser": SynthesiserResource}


@dataclass(frozen=True)
class Namespace:
    """What `build_definitions` was given."""

    prefix: tuple[str, ...]
    upstream: Mapping[str, Sequence[dg.AssetKey]]
    settings: Settings
    """As they were when the definitions were loaded. Steps read them afresh."""

    def key(self, asset: str | dg.AssetKey) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset if isinstance(asset, str) else asset.path[-1]])

    def name(self, name: str) -> str:
        """For a job, op, sensor, schedule, group, resource or set of partitions."""
        return "_".join([*self.prefix, name])

    def define(self, decorator: Function, function: Function, **options: Any) -> Any:
        """Apply one of Dagster's decorators. It would take a parameter's name for a resource's key, unprefixed."""
        signature = inspect.signature(function)
        keys = {name: self.name(name) for name in signature.parameters if name in RESOURCES}
        extra = {"namespace": self} if "namespace" in signature.parameters else {}

        def call(context: Any, kwargs: dict[str, Any]) -> Any:
            resources = {name: getattr(context.resources, key) for name, key in keys.items()}
            return function(context, **kwargs, **resources, **extra)

        def returning(context: Any, **kwargs: Any) -> Any:
            with _guarded(context):
                return call(context, kwargs)

        def yielding(context: Any, **kwargs: Any) -> Any:
            with _guarded(context):
                yield from call(context, kwargs)

        bound: Any = wraps(function)(yielding if inspect.isgeneratorfunction(function) else returning)
        rest = [parameter for name, parameter in signature.parameters.items() if name not in keys | extra]
        bound.__signature__ = signature.replace(parameters=rest)
        return decorator(required_resource_keys=set(keys.values()), **options)(bound)


@contextmanager
def _guarded(context: Any) -> Iterator[None]:
    """Dagster stores an error's message and causes for good, and they may quote a memory."""
    is_tick = isinstance(context, dg.SensorEvaluationContext | dg.ScheduleEvaluationContext)
    try:
        with nullcontext() if is_tick else heartbeat(context.instance, context.run.run_id):
            yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit, dg.DagsterExecutionInterruptedError):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        failure = dg.Failure(describe(error))  # type: ignore[arg-type]
        try:
            raise failure from None
        finally:
            failure.__context__ = None  # Dagster records it even after `from None`


@dataclass(frozen=True)
class Deferred:
    """Also a decorator, for a function that builds definitions which none of the others fits."""

    build: Callable[[Namespace], dg.Definitions]


def _deferring(build: Callable[[Namespace, Function], dg.Definitions]) -> Callable[[Function], Deferred]:
    return lambda function: Deferred(lambda namespace: build(namespace, function))


def asset(*, group_name: str, deps: Iterable[str] = (), **options: Any) -> Callable[[Function], Deferred]:
    """An asset named after its function."""

    def decorate(function: Function) -> Deferred:
        description = inspect.getdoc(function)
        spec = dg.AssetSpec(function.__name__, deps=deps, group_name=group_name, description=description, **options)
        return multi_asset(specs=[spec])(function)

    return decorate


def multi_asset(
    *, specs: Sequence[dg.AssetSpec], name: str | None = None, partitions: str | None = None
) -> Callable[[Function], Deferred]:
    """Assets of which one step makes any subset. `partitions` names a set of dynamic partitions."""

    def build(namespace: Namespace, function: Function) -> dg.Definitions:
        partitions_def = dg.DynamicPartitionsDefinition(name=namespace.name(partitions)) if partitions else None
        prefixed = [
            spec.replace_attributes(
                key=namespace.key(spec.key),
                deps=[
                    *(namespace.key(dep.asset_key) for dep in spec.deps),
                    *namespace.upstream.get(spec.key.path[-1], ()),
                ],
                group_name=namespace.name(spec.group_name or "default"),
                partitions_def=partitions_def,
            )
            for spec in specs
        ]
        options = {
            "name": namespace.key(name or function.__name__).to_python_identifier(),
            "can_subset": len(specs) > 1,
            "backfill_policy": dg.BackfillPolicy.single_run() if partitions else None,
        }
        return dg.Definitions(assets=[namespace.define(dg.multi_asset, function, specs=prefixed, **options)])

    return _deferring(build)


def multi_asset_check(*, specs: Sequence[dg.AssetCheckSpec]) -> Callable[[Function], Deferred]:
    def build(namespace: Namespace, function: Function) -> dg.Definitions:
        prefixed = [
            dg.AssetCheckSpec(s.name, asset=namespace.key(s.asset_key), description=s.description) for s in specs
        ]
        options = {"name": namespace.name(function.__name__), "specs": prefixed, "can_subset": True}
        return dg.Definitions(asset_checks=[namespace.define(dg.multi_asset_check, function, **options)])

    return _deferring(build)


def op_job(name: str) -> Callable[[Function], Deferred]:
    """A job whose one op is the function."""

    def build(namespace: Namespace, function: Function) -> dg.Definitions:
        op = namespace.define(dg.op, function, name=namespace.name(function.__name__))

        @dg.job(name=namespace.name(name), description=op.description, executor_def=dg.in_process_executor)
        def job() -> None:
            op()

        return dg.Definitions(jobs=[job])

    return _deferring(build)


def asset_job(
    name: str,
    description: str,
    *,
    assets: Sequence[str] = (),
    checks: Sequence[dg.AssetCheckSpec] = (),
    config: Mapping[str, Any] | None = None,
) -> Deferred:
    """A job of these assets with their checks, and of further `checks`. `config` has the config of each op."""

    def build(namespace: Namespace) -> dg.Definitions:
        check_keys = [dg.AssetCheckKey(namespace.key(check.asset_key), check.name) for check in checks]
        ops = {namespace.key(op).to_python_identifier(): {"config": values} for op, values in (config or {}).items()}
        job = dg.define_asset_job(
            namespace.name(name),
            dg.AssetSelection.assets(*map(namespace.key, assets)) | dg.AssetSelection.checks(*check_keys),
            config={"ops": ops} if ops else None,
            description=description,
            executor_def=dg.in_process_executor,
        )
        return dg.Definitions(jobs=[job])

    return Deferred(build)


def sensor(*, job_name: str | None = None) -> Callable[[Function], Deferred]:
    """A running sensor named after its function, which looks every `sensor_seconds`."""

    def build(namespace: Namespace, function: Function) -> dg.Definitions:
        options = {
            "name": namespace.name(function.__name__),
            "job_name": job_name and namespace.name(job_name),
            "minimum_interval_seconds": namespace.settings.sensor_seconds,
            "default_status": dg.DefaultSensorStatus.RUNNING,
        }
        return dg.Definitions(sensors=[namespace.define(dg.sensor, function, **options)])

    return _deferring(build)


def schedule(
    name: str, *, job_name: str, cron_setting: str, why_idle: Callable[[Settings], str | None] = lambda _: None
) -> Deferred:
    """A running schedule that skips its turn while the job's last run lasts, or if `why_idle` gives a reason."""

    def tick(context: dg.ScheduleEvaluationContext, store: StoreResource, namespace: Namespace) -> Any:
        reason = why_idle(store.settings()) or why_not_launch(
            context.instance, namespace.name(job_name), back_off=False
        )
        return dg.SkipReason(reason) if reason else dg.RunRequest()

    def build(namespace: Namespace) -> dg.Definitions:
        cron = getattr(namespace.settings, cron_setting)
        options = {
            "name": namespace.name(name),
            "job_name": namespace.name(job_name),
            "description": f"{Settings.model_fields[cron_setting].description} Set by {cron_setting}.",
            "execution_timezone": namespace.settings.schedule_timezone,
            "default_status": dg.DefaultScheduleStatus.RUNNING,
        }
        try:
            return dg.Definitions(schedules=[namespace.define(dg.schedule, tick, cron_schedule=cron, **options)])
        except dg.DagsterInvalidDefinitionError:
            raise InvalidSettings(
                f"The setting {cron_setting} is {cron!r}, which is no cron expression. Write it like '0 3 * * *'."
            ) from None

    return Deferred(build)
