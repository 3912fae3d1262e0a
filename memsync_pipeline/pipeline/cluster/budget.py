"""One budget of model tokens for all the workers of a run."""

from memsync_pipeline.model.synthesis import Synthesiser
from memsync_pipeline.store import Store
from memsync_pipeline.synthesis.llm.budget import Budget
from memsync_pipeline.synthesis.llm.synthesiser import ModelSynthesiser


class SharedBudget(Budget):
    """Counted in the store. What a dead worker had reserved stays spent, since its calls may have been billed."""

    def __init__(self, store: Store, run_id: str) -> None:
        super().__init__(store.settings.llm_run_tokens)
        self._store = store
        self._run_id = run_id

    def reserve(self, tokens: int) -> bool:
        if not super().reserve(tokens):
            return False
        granted = False
        try:
            with self._store.write() as db:
                granted = bool(
                    db.run(
                        "UPDATE shard_runs SET tokens = tokens + :n WHERE run_id = :run AND tokens + :n <= :most",
                        n=tokens,
                        run=self._run_id,
                        most=self._store.settings.llm_run_tokens,
                    ).rowcount
                )
        finally:
            if not granted:
                super().settle(tokens, 0)
        return granted

    def settle(self, reserved: int, spent: int) -> None:
        try:
            with self._store.write() as db:
                sql = "UPDATE shard_runs SET tokens = tokens - :unspent WHERE run_id = :run"
                db.run(sql, unspent=reserved - spent, run=self._run_id)
        finally:
            super().settle(reserved, spent)


def share_budget(store: Store, run_id: str, synthesiser: Synthesiser) -> None:
    """Call it before the synthesiser's first use."""
    if isinstance(synthesiser, ModelSynthesiser):
        synthesiser.budget = SharedBudget(store, run_id)
