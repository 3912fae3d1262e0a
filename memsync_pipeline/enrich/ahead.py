"""Have the models read a large batch before its tenant is locked, so that reads wait for seconds and not minutes.

Nothing is written here. An answer depends on its texts alone, so it holds whatever the store does meanwhile.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol, TypeVar

from memsync_pipeline.enrich.readers import choose_reader, is_outdated, stamp
from memsync_pipeline.enrich.risks.passages import StoredPassage
from memsync_pipeline.enrich.risks.relations import find_pairs
from memsync_pipeline.enrich.rows import MemoryRow, make_row, read_memories
from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.model.evidence import Inference
from memsync_pipeline.store import Store
from memsync_pipeline.store.scopes import scope_ids
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.text.embedders import Vectors
from memsync_pipeline.text.reader import PairReading, Reader, Reading, first_pass

Task = TypeVar("Task")
Result = TypeVar("Result")
PairReadings = dict[tuple[str, str], PairReading]

PER_TASK = 500


class Spread(Protocol):
    def __call__(self, work: Callable[[Store, Task], Result], tasks: Sequence[Task]) -> Iterator[tuple[Task, Result]]:
        """Other processes may begin on the tasks at once. Going through the results does the rest here."""


class Answers:
    """What has been read ahead. The batch reads the rest itself."""

    def __init__(self, store: Store) -> None:
        self._settings = store.settings
        self.inferences: dict[MemoryRow, Inference] = {}
        self.pairs: PairReadings = {}

    def reader(self) -> Reader:
        reader = choose_reader(self._settings)
        return reader if reader is first_pass() else _Remembering(reader, self.pairs)


class _Remembering:
    def __init__(self, reader: Reader, pairs: PairReadings) -> None:
        self.identity, self._reader, self._pairs = reader.identity, reader, pairs

    def read(self, sentences: Sequence[str]) -> list[Reading]:
        return self._reader.read(sentences)

    def embed(self, sentences: Sequence[str]) -> Vectors:
        return self._reader.embed(sentences)

    def relate(self, pairs: Sequence[tuple[str, str]]) -> list[PairReading]:
        unread = [pair for pair in pairs if pair not in self._pairs]
        self._pairs.update(zip(unread, self._reader.relate(unread), strict=True))
        return [self._pairs[pair] for pair in pairs]


def read_ahead(store: Store, tenant_id: str, memory_ids: list[int], spread: Spread) -> Callable[[], Answers]:
    """Begin on the memories. Call the result once the batch before is applied, since they are compared with it."""
    reader = choose_reader(store.settings)
    with store.read() as db:
        memories = read_memories(db, tenant_id, memory_ids)
        facts = db.all("SELECT memory_id, content_hash, reader FROM facts WHERE memory_id IN :ids", ids=memory_ids)
    known = {memory_id: held for memory_id, held, by in facts if not is_outdated(by, stamp(reader.identity))}
    unread = [one for one in memories if one.memory_id not in known or known[one.memory_id] != one.content_hash()]
    inferring = spread(_infer, list(chunks(unread, PER_TASK)))

    def finish() -> Answers:
        answers = Answers(store)
        for some, inferences in inferring:
            answers.inferences.update(zip(some, inferences, strict=False))
        if reader is not first_pass():
            for _, pairs in spread(_relate, _passages(store, tenant_id, answers.inferences)):
                answers.pairs |= pairs
        return answers

    return finish


def _infer(store: Store, memories: Sequence[MemoryRow]) -> list[Inference]:
    with suppress(Exception):  # the batch meets the same fault, and finds whose it is
        return infer([memory.for_inference() for memory in memories], store.settings)
    return []


def _passages(store: Store, tenant_id: str, inferences: dict[MemoryRow, Inference]) -> list[list[StoredPassage]]:
    """In tasks of whole users, the largest first."""
    users = {memory.user_id for memory in inferences}
    with store.read() as db:
        ids = {user: -number for number, user in enumerate(users, 1)} | scope_ids(db, tenant_id, users)
    by_user = defaultdict(list)
    for memory, inferred in inferences.items():
        if inferred.passage:
            row = make_row(memory, inferred, ids[memory.user_id], 0, 0)
            by_user[memory.user_id].append(StoredPassage.of(row, inferred.passage))
    tasks: list[list[StoredPassage]] = []
    for own in sorted(by_user.values(), key=len, reverse=True):
        if tasks and len(tasks[-1]) < PER_TASK:
            tasks[-1] += own
        else:
            tasks.append(own)
    return tasks


def _relate(store: Store, passages: list[StoredPassage]) -> PairReadings:
    answers = Answers(store)
    find_pairs(store, answers.reader(), passages, {passage.key for passage in passages})
    return answers.pairs
