"""What one set of definitions shares: its names, and how a step reaches the resources."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import dagster as dg

from memsync_pipeline.assets.runs import heartbeat, why_not_launch
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.model.synthesis import Synthesiser
from memsync_pipeline.resources import StoreResource, SynthesiserResource, WarehouseResource
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.store.failures import describe

if TYPE_CHECKING:
    from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition

P = ParamSpec("P")
T = TypeVar("T")
StepContext = dg.OpExecutionContext | dg.AssetExecutionContext | dg.AssetCheckExecutionContext

RESOURCES = {"store": StoreResource, "warehouse": WarehouseResource, "synthesiser": SynthesiserResource}


def discreet(body: Callable[P, T]) -> Callable[P, T]:
    """Wrap every step and sensor in this. Dagster stores an error's message and causes, which may quote a memory."""
    if inspect.isgeneratorfunction(body):

        @wraps(body)
        def guarded_generator(*args: P.args, **kwargs: P.kwargs) -> Any:
            yield from discreet(lambda: list(body(*args, **kwargs)))()

        return guarded_generator

    @wraps(body)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return body(*args, **kwargs)
        except (KeyboardInterrupt, SystemExit, dg.DagsterExecutionInterruptedError):
            raise
        except BaseException as error:  # a panic in a Rust library is no Exception
            reason = describe(error)  # type: ignore[arg-type]
        # Raised out here, since Dagster records an error's context even after `from None`.
        raise dg.Failure(reason)

    return guarded


@dataclass
class Step:
    """One running step, with its store open."""

    context: StepContext
    store: Store
    warehouse: WarehouseResource
    _synthesiser: SynthesiserResource

    @cached_property
    def synthesiser(self) -> Synthesiser:
        return self._synthesiser.open(self.store)


@dataclass(frozen=True)
class Wiring:
    prefix: tuple[str, ...]
    settings: Settings
    """As they were when the definitions were loaded. Steps read them afresh."""

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, asset])

    def name(self, name: str) -> str:
        """For a job, op, sensor, schedule, group, resource or set of partitions."""
        return "_".join([*self.prefix, name])

    @property
    def resource_keys(self) -> set[str]:
        return {self.name(resource) for resource in RESOURCES}

    @contextmanager
    def step(self, context: StepContext) -> Iterator[Step]:
        store, warehouse, synthesiser = (getattr(context.resources, self.name(name)) for name in RESOURCES)
        with heartbeat(context.instance, context.run.run_id), store.open(**synthesiser.overrides()) as opened:
            yield Step(context, opened, warehouse, synthesiser)

    def open_store(self, context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext) -> Store:
        resource: StoreResource = getattr(context.resources, self.name("store"))
        return resource.open()

    def asset(
        self, name: str, *, group: str, deps: Iterable[str | dg.AssetKey] = (), **options: Any
    ) -> Callable[[Callable[..., None]], dg.AssetsDefinition]:
        """`dagster.asset` under our prefix, with our resources, and `discreet`. A plain name in `deps` is ours."""
        return lambda body: dg.asset(
            key=self.key(name),
            deps=[self.key(dep) if isinstance(dep, str) else dep for dep in deps],
            group_name=self.name(group),
            required_resource_keys=self.resource_keys,
            **options,
        )(discreet(body))

    def asset_job(self, name: str, selection: Any, description: str, **options: Any) -> "UnresolvedAssetJobDefinition":
        return dg.define_asset_job(
            self.name(name), selection, description=description, executor_def=dg.in_process_executor, **options
        )

    def schedule(
        self, name: str, job_name: str, cron_setting: str, why_idle: Callable[[Store], str | None] = lambda _: None
    ) -> dg.ScheduleDefinition:
        """A running schedule that skips its turn while the job's last run lasts, or if `why_idle` gives a reason."""

        @discreet
        def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            with self.open_store(context) as store:
                reason = why_idle(store) or why_not_launch(context.instance, job_name, back_off=False)
            return dg.SkipReason(reason) if reason else dg.RunRequest()

        cron = getattr(self.settings, cron_setting)
        try:
            return dg.schedule(
                cron,
                name=self.name(name),
                job_name=job_name,
                description=f"{Settings.model_fields[cron_setting].description} Set by {cron_setting}.",
                execution_timezone=self.settings.schedule_timezone,
                default_status=dg.DefaultScheduleStatus.RUNNING,
                required_resource_keys={self.name("store")},
            )(evaluate)
        except dg.DagsterInvalidDefinitionError:
            raise InvalidSettings(
                f"The setting {cron_setting} is {cron!r}, which is no cron expression. Write it like '0 3 * * *'."
            ) from None
