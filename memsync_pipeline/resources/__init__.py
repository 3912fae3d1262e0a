"""Dagster resources. Pass them to `build_definitions` as `store`, `warehouse` and `synthesiser`."""

from memsync_pipeline.resources.store import StoreResource
from memsync_pipeline.resources.synthesiser import SynthesiserResource
from memsync_pipeline.resources.warehouse import WarehouseResource

__all__ = ["StoreResource", "SynthesiserResource", "WarehouseResource"]
