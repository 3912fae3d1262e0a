"""Answers kept by content, so that an unchanged group costs no call. A scope keeps only its latest ones."""

from collections.abc import Mapping

from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.store import Store
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.synthesis.llm.answers import Answer

_OF_SCOPE = "tenant_id = :tenant_id AND user_id = :user_id"


def read_answers(store: Store, scope: Scope) -> dict[str, Answer]:
    with store.read() as db:
        rows = db.all(f"SELECT content_key, answer FROM model_cache WHERE {_OF_SCOPE}", **scope.key)
    return {row.content_key: Answer.model_validate_json(row.answer) for row in rows}


def keep_answers(store: Store, evidence: Evidence, answers: Mapping[str, Answer]) -> None:
    key = evidence.scope.key
    with store.write() as db:
        db.run(f"DELETE FROM model_cache WHERE {_OF_SCOPE}", **key)
        # A memory erased while the model was answering must not come back in its answer.
        query = "SELECT memory_id FROM memories WHERE memory_id IN :ids" + db.locking("KEY SHARE")
        cited = chunks([memory.memory_id for memory in evidence.memories])
        if any(len(db.column(query, ids=ids)) < len(ids) for ids in cited):
            return
        db.many(
            "INSERT INTO model_cache (tenant_id, user_id, content_key, answer) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            (
                (key["tenant_id"], key["user_id"], content, answer.model_dump_json())
                for content, answer in answers.items()
            ),
        )
