"""The code location that `dg dev` and workspace.yaml load."""

import dagster as dg

from memsync_pipeline.assets.building import build_definitions

# A process for each step would cost more than the steps do.
defs = dg.Definitions.merge(build_definitions(key_prefix=()), dg.Definitions(executor=dg.in_process_executor))
