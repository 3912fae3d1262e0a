"""Names a set of memories by the phrase that they share and the rest of the sample does not."""

from collections.abc import Iterator, Sequence

from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.synthesis.phrases import Passage, Phrase, gerund, is_unspaced
from memsync_pipeline.synthesis.sample import READ_LENGTH, Sample, overlap
from memsync_pipeline.synthesis.themes.usage import BREAK, Usage
from memsync_pipeline.synthesis.wording import capitalised, clip, is_particular

READ_PER_TOPIC = 14
NAMED_FIRST = 8
"""The largest topics get the first choice of names."""
SHORT_TEXT = 70

_Holders = dict[str, list[tuple[Memory, Phrase]]]
"""The uses of each phrase, by its key."""


class Titles:
    """A distinct name for each topic of a sample, cased for the middle of a sentence."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._members = {topic: spread(memories) for topic, memories in sample.by_topic.items()}
        self._holders: dict[int, _Holders] = {}
        self._usage = Usage({topic: self._stems_of(memories) for topic, memories in self._members.items()})
        self._widely_used: set[str] | None = None
        if sample.min_users > 1:
            everyone = self._holders_of(sample.citable)
            self._widely_used = {
                key for key, uses in everyone.items() if len({use[0].user_id for use in uses}) >= sample.min_users
            }

        labels = sample.evidence.topic_labels
        self._names: dict[int, tuple[str, ...]] = {topic: (label,) for topic, label in labels.items()}
        self._taken = {_plain(label) for label in labels.values()}
        for topic in sorted(self._members, key=lambda topic: (-sample.sizes[topic].n, topic))[:NAMED_FIRST]:
            self._parts(topic)

    def name(self, topic_id: int) -> str:
        return " and ".join(self._parts(topic_id))

    def is_loose(self, topic_id: int) -> bool:
        """Whether its sampled memories have next to no words in common."""
        memories = self._members[topic_id]
        if len(memories) == 1 or topic_id in self._sample.evidence.topic_labels:
            return False
        for uses in self._topic_holders(topic_id).values():
            if len(uses) > 1 and any(phrase.weight > 0.5 for _, phrase in uses):
                return False
        return max(_likeness(memories[:8])) < 0.15

    def coherence(self, topic_id: int) -> float:
        """The share of its sampled memories that hold a word of its name."""
        memories = self._members.get(topic_id)
        if not memories or topic_id in self._sample.evidence.topic_labels:
            return 1.0
        named = self._sample.stems_in(self._parts(topic_id)[0], memories[0])
        return sum(not named.isdisjoint(self._sample.stems(memory)) for memory in memories) / len(memories)

    def in_prose(self, topic_id: int, *, short: bool = False) -> str:
        """The name with "the" where its memories mostly use one. `short` suits a list, where "and" would confuse."""
        parts = self._parts(topic_id)[: 1 if short else None]
        texts = " ".join(memory.text[:READ_LENGTH] for memory in self._members.get(topic_id, ()))
        return " and ".join(f"the {part}" if is_particular(part, texts) else part for part in parts)

    def title(self, topic_id: int) -> str:
        return self._sample.evidence.topic_labels.get(topic_id) or capitalised(self.name(topic_id))

    def passing_title(self, topic_id: int) -> str:
        """For a topic that no insight names: unless it has a title already, the best phrase of one memory."""
        if topic_id not in self._names and self._widely_used is None:
            first, own = self._members[topic_id][0], self._usage.sequence(topic_id)
            top, top_score = None, 0.5
            for key, phrase in self._sample.phrases(first).items():
                score = phrase.weight * own.count(f" {key} ") * phrase.bonus
                if score > top_score and _plain(phrase.text) not in self._taken:
                    top, top_score = phrase, score
            best = mid_sentence(top, first) if top else ""
            if best and not is_unspaced(best):
                self._taken.add(_plain(best))
                return capitalised(best)
        return self.title(topic_id)

    def shared_phrase(self, memories: Sequence[Memory], peers: Sequence[Memory]) -> tuple[str, str] | None:
        """The key and the wording of a phrase that half of `memories` hold; the more `peers` use it, the better."""
        common = [key for key, uses in self._holders_of(memories).items() if len(uses) * 2 >= len(memories)]
        holders = self._holders_of(list({memory.memory_id: memory for memory in (*memories, *peers)}.values()))
        key = max(common, key=lambda key: self._score(key, holders[key]), default=None)
        return (key, _wording(holders[key], plural=False)) if key else None

    def frequency(self, key: str) -> int:
        """How often the memories that titles are drawn from use a phrase's words, as a name or otherwise."""
        return self._usage.count(key)

    def _parts(self, topic_id: int) -> tuple[str, ...]:
        """Worked out on first use, because most topics of a sample are never shown."""
        if topic_id not in self._names:
            if topic_id not in self._members:
                return (f"topic {topic_id}",)
            for parts in self._options(self._members[topic_id], self._topic_holders(topic_id)):
                if (plain := _plain(" and ".join(parts))) not in self._taken:
                    break
            else:
                parts = (self._last_resort(topic_id),)
                plain = _plain(parts[0])
            self._names[topic_id] = parts
            self._taken.add(plain)
        return self._names[topic_id]

    def _stems_of(self, memories: list[Memory]) -> list[str]:
        """Of each memory's opening, and of the names that its writer gave if the opening lacks them."""
        stems: list[str] = []
        for memory in memories:
            own = self._sample.opening(memory).stems
            stems += own
            stems.append(BREAK)
            if memory.tags or memory.entities:
                for name in _given_names(memory):
                    given = Passage(name[:60], memory.assessed).stems
                    if f" {' '.join(given)} " not in f" {' '.join(own)} ":
                        stems += *given, BREAK
        return stems

    def _topic_holders(self, topic_id: int) -> _Holders:
        if topic_id not in self._holders:
            self._holders[topic_id] = self._holders_of(self._members[topic_id])
        return self._holders[topic_id]

    def _holders_of(self, memories: Sequence[Memory]) -> _Holders:
        holders: _Holders = {}
        for memory in memories:
            phrases = self._sample.opening(memory).phrases()
            if memory.tags or memory.entities:
                # A writer's own name for something counts as if the text had used it.
                for name in _given_names(memory):
                    phrases = self._sample.passage(name[:60], memory).phrases() | phrases
            for key, phrase in phrases.items():
                if key in holders:
                    holders[key].append((memory, phrase))
                else:
                    holders[key] = [(memory, phrase)]
        return holders

    def _score(self, key: str, uses: list[tuple[Memory, Phrase]], held: int = 0) -> float:
        """`held` counts the phrase's uses in its own memories, where `uses` are only some of them."""
        weight = 0.0
        for _, phrase in uses:
            weight += phrase.weight
        held, frequency = held or len(uses), self._usage.count(key)
        if held < frequency:
            held = max(held, self._usage.sequence(uses[0][0].topic_id or 0).count(f" {key} "))
            if held < frequency:
                weight *= (held / frequency) ** 0.55
        return weight * phrase.bonus

    def _options(self, memories: list[Memory], holders: _Holders) -> Iterator[tuple[str, ...]]:
        """Names of one or two parts, the best first."""
        if self._widely_used is not None:
            holders = {key: uses for key, uses in holders.items() if key in self._widely_used}
        scores = {key: self._score(key, uses) for key, uses in holders.items() if len(uses) > 1}
        for key in scores:
            # A customer or a place that a few of the memories name is an example, not the subject.
            if len(holders[key]) * 2 < len(memories) and memories[0].assessed and _is_name(holders[key]):
                scores[key] *= 0.5 if " " not in key else 0.3
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:12]
        if ranked and scores[ranked[0]] >= 0.6:
            for key in ranked[:3]:
                yield from self._around(key, ranked, memories, holders)
        elif self._widely_used is None and len(memories) > 2 and all(len(m.text) <= SHORT_TEXT for m in memories):
            return  # Brief remarks with no noun in common: one of them says it best.
        if is_unspaced(memories[0].text[:SHORT_TEXT]):
            # A run of characters is only known to be a word if other memories have it too.
            words = sorted((key for key in holders if self.frequency(key) > 1), key=len, reverse=True)
            yield from ((_wording(holders[key]),) for key in words[:1])
            return
        # Nothing telling recurs, so each of the first memories lends its best phrase.
        firsts = self._sample.phrases(memories[0]) | (self._sample.phrases(memories[1]) if memories[1:] else {})
        keys = [*scores, *[key for key, uses in holders.items() if len(uses) == 1 and key in firsts]]
        if (first := self._best(keys, holders, scores, -1.0)) is None:
            return
        name, lender = _wording(holders[first]), holders[first][0][0]
        if len(memories) > 1 and memories[0].assessed:
            others = [key for key in keys if holders[key][0][0] is not lender]
            if second := self._best(others, holders, scores, 0.5, unlike=first):
                yield name, _wording(holders[second])
                return
        yield (name,)

    def _best(
        self, keys: list[str], holders: _Holders, scores: dict[str, float], floor: float, unlike: str = ""
    ) -> str | None:
        """The first of the keys that score highest, if above `floor`. Those not in `scores` have one use."""
        best = None
        for key in keys:
            score = scores.get(key)
            if score is None:
                phrase = holders[key][0][1]
                if phrase.weight * phrase.bonus <= floor:
                    continue  # It could not win even if no other memory used it.
                score = self._score(key, holders[key])
            if score > floor and not (unlike and _share_a_word(key, unlike)):
                best, floor = key, score
        return best

    def _around(
        self, key: str, ranked: list[str], memories: list[Memory], holders: _Holders
    ) -> Iterator[tuple[str, ...]]:
        uses = holders[key]
        name = _wording(uses)
        if not memories[0].assessed:
            yield (name,)
            return
        covered = {memory.memory_id for memory, _ in uses}
        partners = [other for other in ranked if holders[other][0][1].weight > 0.5 and not _share_a_word(key, other)]
        if len(covered) < 0.6 * len(memories):
            gains = {
                other: self._score(other, added, len(holders[other]))
                for other in partners
                if len(added := [use for use in holders[other] if use[0].memory_id not in covered]) > 1
            }
            partner = max(gains, key=lambda other: gains[other], default=None)
            if partner and gains[partner] > 0.4 * self._score(key, uses):
                yield name, _wording(holders[partner])
        if " " not in key and self._widely_used is None and (verb := self._shared_verb(key, uses)):
            yield (f"{verb} {name}",)
        if " " not in key and (fuller := _fuller(key, ranked, holders)):
            yield (_wording(holders[fuller]),)
        yield (name,)
        if partners:
            yield name, _wording(holders[partners[0]])

    def _shared_verb(self, key: str, uses: list[tuple[Memory, Phrase]]) -> str | None:
        """What most of the memories do to the thing: "cancel" makes "reservations" into "cancelling reservations"."""
        verbs = [verb for memory, _ in uses if (verb := self._sample.opening(memory).verb_on(key))]
        verb = max(verbs, key=verbs.count, default="")
        return gerund(verb) if verbs.count(verb) >= max(2, 0.4 * len(uses)) else None

    def _last_resort(self, topic: int) -> str:
        if self._widely_used is not None:
            return f"unnamed topic {topic}"
        memories = self._sample.by_topic[topic][:8]
        likeness = _likeness(memories)
        return f"“{clip(memories[likeness.index(max(likeness))].text, 50).rstrip('.')}”"


def spread(memories: list[Memory]) -> list[Memory]:
    """As many as are worth reading, from all through the list: the most important alone are mostly the troubles."""
    if len(memories) <= READ_PER_TOPIC:
        return memories
    return [memories[position * len(memories) // READ_PER_TOPIC] for position in range(READ_PER_TOPIC)]


def _given_names(memory: Memory) -> tuple[str, ...]:
    return memory.tags[:5] + memory.entities[:5]


def _likeness(memories: list[Memory]) -> list[float]:
    """For each memory, the share of words, small ones included, that it has in common with the others."""
    words = [frozenset(memory.text[:200].lower().split()) for memory in memories]
    return [(sum(overlap(own, other) for other in words) - 1) / max(1, len(words) - 1) for own in words]


def _fuller(key: str, ranked: list[str], holders: _Holders) -> str | None:
    """A phrase that ends in the word and makes up a good part of its uses: "bank account" for "account"."""
    least = max(3, 0.4 * len(holders[key]))
    return next((other for other in ranked if other.endswith(f" {key}") and len(holders[other]) >= least), None)


def _is_name(uses: list[tuple[Memory, Phrase]]) -> bool:
    return all(phrase.text.istitle() for _, phrase in uses) and not all(phrase.opens_sentence for _, phrase in uses)


def _plain(name: str) -> str:
    return name.casefold().removesuffix("s")


def _share_a_word(first: str, second: str) -> bool:
    return any(map(second.__contains__, first.split())) or any(map(first.__contains__, second.split()))


def _wording(uses: list[tuple[Memory, Phrase]], *, plural: bool = True) -> str:
    """The form that a heading would use: "hiking" and "tournaments" rather than "hike" and "tournament"."""
    if len(uses) == 1:
        return mid_sentence(uses[0][1], uses[0][0])
    forms = [phrase.text for _, phrase in uses if not phrase.opens_sentence]
    forms = forms or [mid_sentence(phrase, memory) for memory, phrase in uses]
    if len(set(forms)) == 1:
        return forms[0]
    # An -ing form that only ever modifies another word ("guiding light") is no heading.
    endings = ("s", "ing") if any(use.text.endswith("ing") and use.weight > 0.5 for _, use in uses) else ("s",)
    return max(forms, key=lambda form: forms.count(form) * (4 if plural and form.endswith(endings) else 1))


def mid_sentence(phrase: Phrase, memory: Memory) -> str:
    """The phrase without a capital that it only has from opening a sentence."""
    if not (phrase.opens_sentence and memory.assessed):
        return phrase.text
    first, _, rest = phrase.text.partition(" ")
    if not first.istitle() or rest[:1].isupper():
        return phrase.text
    is_name = any(first in name for name in (*memory.entities,))
    return phrase.text if is_name else first.lower() + phrase.text[len(first) :]
