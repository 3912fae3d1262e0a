"""Names a set of memories by the phrase that they share and the rest of the sample does not."""

from collections import Counter
from collections.abc import Iterator, Sequence

from memsync_pipeline.intelligence.synthesis.phrases import Phrase
from memsync_pipeline.intelligence.synthesis.sample import Sample
from memsync_pipeline.intelligence.synthesis.wording import capitalised, clip
from memsync_pipeline.model.evidence import MEMORIES, Memory

READ_PER_TOPIC = 20
_LENGTH_BONUS = (1.0, 1.55, 1.7)


class Titles:
    """A distinct name for each topic of a sample, cased for the middle of a sentence."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        members = {topic: memories[:READ_PER_TOPIC] for topic, memories in sample.by_topic.items()}
        self._holders = {topic: self._holders_of(memories) for topic, memories in members.items()}
        self._frequency: Counter[str] = Counter()
        for holders in self._holders.values():
            for key, memories in holders.items():
                self._frequency[key] += len(memories)
        self._users_of: dict[str, set[str]] = {}
        if sample.min_users > 1:
            for key, memories in self._holders_of(sample.citable).items():
                self._users_of[key] = {memory.user_id for memory in memories}

        labels = sample.evidence.topic_labels
        self.names: dict[int, str] = {}
        taken = {label.casefold() for label in labels.values()}
        for topic in sorted(members, key=lambda topic: (-sample.total(MEMORIES, topic).n, topic)):
            options = [labels[topic]] if topic in labels else self._options(members[topic], self._holders[topic])
            unused = (name for name in options if topic in labels or name.casefold() not in taken)
            self.names[topic] = next(unused, None) or self._last_resort(topic)
            taken.add(self.names[topic].casefold())

    def name(self, topic_id: int) -> str:
        return self.names.get(topic_id) or self._sample.evidence.topic_labels.get(topic_id, f"topic {topic_id}")

    def title(self, topic_id: int) -> str:
        return self._sample.evidence.topic_labels.get(topic_id) or capitalised(self.name(topic_id))

    def shared_phrase(self, memories: Sequence[Memory]) -> tuple[str, str] | None:
        """The key and the wording of the best phrase that at least half of `memories` hold."""
        holders = self._holders_of(memories)
        for key in self._ranked(holders):
            if len(holders[key]) * 2 >= len(memories):
                return key, self._wording(key, holders[key])
        return None

    def frequency(self, key: str) -> int:
        return self._frequency[key]

    def _holders_of(self, memories: Sequence[Memory]) -> dict[str, list[Memory]]:
        holders: dict[str, list[Memory]] = {}
        for memory in memories:
            for key in self._phrases(memory):
                if key in holders:
                    holders[key].append(memory)
                else:
                    holders[key] = [memory]
        return holders

    def _phrases(self, memory: Memory) -> dict[str, Phrase]:
        phrases = self._sample.reading(memory).phrases
        if memory.tags or memory.entities:
            # A writer's own name for something counts as if the text had used it.
            given = [self._sample.read(name[:60], memory).phrases for name in (*memory.tags[:5], *memory.entities[:5])]
            return {key: phrase for found in (*given, phrases) for key, phrase in found.items()}
        return phrases

    def _ranked(self, holders: dict[str, list[Memory]]) -> list[str]:
        least = 2 if any(len(memories) > 1 for memories in holders.values()) else 1
        scores = {}
        for key, memories in holders.items():
            if len(memories) >= least and self._is_shared_widely(key):
                scores[key] = self._score(key, memories)
        if least == 2 and max(scores.values(), default=0) < 0.7:
            # All that recurs is vague, so one memory's own words will say more.
            for key, memories in holders.items():
                if len(memories) == 1 and self._is_shared_widely(key):
                    scores[key] = 0.5 * self._score(key, memories)
        return sorted(scores, key=lambda key: -scores[key])

    def _score(self, key: str, memories: list[Memory]) -> float:
        weight = sum(self._phrases(memory)[key].weight for memory in memories)
        distinctive = min(1.0, len(memories) / (self._frequency[key] or 1)) ** 0.5
        return float(weight * distinctive * _LENGTH_BONUS[min(key.count(" "), 2)])

    def _is_shared_widely(self, key: str) -> bool:
        return self._sample.min_users == 1 or len(self._users_of.get(key, ())) >= self._sample.min_users

    def _options(self, memories: list[Memory], holders: dict[str, list[Memory]]) -> Iterator[str]:
        """Names in order of merit: the best phrase, with a second where the first leaves much of the topic out."""
        ranked = self._ranked(holders)[:12]
        for position, key in enumerate(ranked[:4]):
            name = self._wording(key, holders[key])
            partners = [other for other in ranked if set(other.split()).isdisjoint(key.split())]
            partners = [other for other in partners if len(holders[other]) > 1 and memories[0].assessed]
            covered = {memory.memory_id for memory in holders[key]}
            best = self._score(key, holders[key])
            gains = {
                other: self._score(other, added)
                for other in partners
                if len(added := [memory for memory in holders[other] if memory.memory_id not in covered]) > 1
            }
            if gains and len(covered) < 0.6 * len(memories) and max(gains.values()) > 0.3 * best:
                partner = max(gains, key=lambda other: gains[other])
                yield f"{name} and {self._wording(partner, holders[partner])}"
            yield name
            if position == 0 and partners:
                yield f"{name} and {self._wording(partners[0], holders[partners[0]])}"

    def _wording(self, key: str, memories: list[Memory]) -> str:
        uses = [self._phrases(memory)[key] for memory in memories]
        inside = [phrase.text for phrase in uses if not phrase.opens_sentence]
        if inside:
            return Counter(inside).most_common(1)[0][0]
        return mid_sentence(uses[0], memories[0])

    def _last_resort(self, topic: int) -> str:
        if self._sample.min_users > 1:
            return f"unnamed topic {topic}"
        shortest = min(self._sample.by_topic[topic][:5], key=lambda memory: len(memory.text))
        return f"“{clip(shortest.text, 50).rstrip('.')}”"


def mid_sentence(phrase: Phrase, memory: Memory) -> str:
    """The phrase without a capital that it only has from opening a sentence."""
    first, _, rest = phrase.text.partition(" ")
    is_name = any(first in name for name in (*memory.entities, *memory.analysis.get("entities", ())))
    if phrase.opens_sentence and first.istitle() and not is_name and not rest[:1].isupper() and memory.assessed:
        return first.lower() + phrase.text[len(first) :]
    return phrase.text


def subject_near(
    sample: Sample,
    titles: Titles,
    memory: Memory,
    span: Sequence[int],
    cue: Sequence[int],
    recurring: frozenset[str] = frozenset(),
) -> str | None:
    """The phrase of a clause that best names what its cue is said of."""
    text = memory.text[span[0] : span[1]][:400]
    cue_start, cue_end = cue[0] - span[0], cue[1] - span[0]
    best, best_score = None, 0.3
    for key, phrase in sample.read(text, memory).phrases.items():
        start = text.find(phrase.text)
        distance = max(0, start - cue_end, cue_start - start - len(phrase.text))
        recurs = 1.8 if recurring.issuperset(key.split()) else 1.15 if titles.frequency(key) > 1 else 1.0
        score = phrase.weight * _LENGTH_BONUS[min(key.count(" "), 2)] * recurs / (1 + distance / 60)
        if score > best_score:
            best, best_score = phrase, score
    return mid_sentence(best, memory) if best else None
