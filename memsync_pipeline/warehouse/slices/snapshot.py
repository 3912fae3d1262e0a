"""A slice's snapshot. The built-in synthesiser writes it, so that a question costs no model call."""

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.snapshots.stored import StoredSnapshot
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.warehouse.slices.evidence import gather_slice
from memsync_pipeline.warehouse.slices.selection import SliceRows


def snapshot_of(selection: SliceRows) -> Snapshot:
    """Its `version` and `watermark` are those of the scope's own snapshot."""
    state, evidence = selection.state, gather_slice(selection)
    content = BuiltinSynthesiser(selection.settings).synthesise(evidence)["content"]
    if not evidence.totals:
        content["summary"] = "No memory is in this slice."
        if selection.min_users > 1:
            content["summary"] = f"Fewer than {selection.min_users} users are in this slice, so nothing is shown."
    document = orjson.dumps({**content, "slice": selection.slice.as_json()}).decode()
    return StoredSnapshot(state.scope, state.version, state.watermark, times.to_stored(times.now()), document).parsed()
