"""What can be told from one memory alone: its signals, risk, subjects, importance and content type."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from memsync_pipeline.enrich.readers import choose_reader, stamp
from memsync_pipeline.enrich.rows import PASSING
from memsync_pipeline.enrich.signals.claims import doubts, statement_class
from memsync_pipeline.enrich.signals.importance import rate, rate_boilerplate, rate_unread
from memsync_pipeline.enrich.signals.passages import DOCUMENTS, Chosen, choose_passage, with_vectors
from memsync_pipeline.enrich.signals.sentences import Sentence, read_sentences, start_of_other_turns
from memsync_pipeline.model.analysis import Analysis, RiskMark
from memsync_pipeline.model.evidence import GRAVE, SIGNALS, Inference, MemoryText
from memsync_pipeline.settings import Settings
from memsync_pipeline.text.figures import DATE
from memsync_pipeline.text.reader import Reader, first_pass

DEFAULT_TYPE = "conversation"
MAX_SUBJECTS = 4
FIRM = 0.5
"""A risk that is less likely than this has the signal, but joins no list and no count of a risk."""
FADING = timedelta(days=180)
"""How long a risk lasts that is not grave and may be a passing one."""

_MAY_PASS = 0.1
_SURE_BOILERPLATE = 0.6
_SURE_TYPE = 0.6
_SHORTEST_DOCUMENT = 100
_IMPERSONAL = ("deadline", "dependency", "security", "outage", "business", "product", "service")
_READ_TOGETHER = 500


def infer(memories: Sequence[MemoryText], settings: Settings | None) -> list[Inference]:
    """One inference per memory, each depending on that memory alone. Without settings, by the first pass."""
    if not memories:
        return []
    reader = choose_reader(settings) if settings else first_pass()
    inferences: list[Inference] = []
    for start in range(0, len(memories), _READ_TOGETHER):
        some = memories[start : start + _READ_TOGETHER]
        found = [_infer(memory, own, reader) for memory, own in zip(some, read_sentences(some, reader), strict=True)]
        passages = with_vectors(list({chosen for _, chosen in found if chosen}), reader)
        inferences += (inference._replace(passage=chosen and passages[chosen]) for inference, chosen in found)
    return inferences


def _infer(memory: MemoryText, sentences: list[Sentence] | None, reader: Reader) -> tuple[Inference, Chosen | None]:
    content_type, read_by = memory.content_type or _content_type(sentences or ()), stamp(reader.identity)
    if sentences is None:
        return Inference(rate_unread(memory), content_type, read_by, assessed=False), None
    others_from = start_of_other_turns(memory)
    said = [
        sentence
        for sentence in sentences
        if not _says_nothing(sentence) and (sentence.key_point is not None or sentence.start < others_from)
    ]
    if not said:
        return Inference(rate_boilerplate(memory), content_type, read_by, ("boilerplate",)), None

    # What the assistant or the system says may be private or doubtful, but is not the user's risk or fact.
    own = said if memory.by_owner else []
    risks = _open_risks(own, reader)
    risk = max(risks, key=_weight, default=None)
    firm = risk if risk and _is_firm(risk) else None
    # A doubtful risk must not lead a list by sounding grave.
    severity = round(risk.reading.severity * (1 + risk.chance("risk", "leaving")) / 2, 3) if risk else 0.0
    in_text = [sentence for sentence in said if sentence.key_point is None]
    analysis = _analysis(in_text, risk, content_type, by_owner=memory.by_owner)
    if memory.has_status:
        analysis["has_status"] = True
    found = {
        "risk": risk is not None,
        "leaving": any(sentence.has("leaving") for sentence in risks),
        "private": any(map(_is_private, sentences)),
        "forward_looking": any(sentence.has("forward") for sentence in in_text),
        "promotional": any(sentence.has("promotional") or sentence.has("absolute") for sentence in in_text),
        "hedged": any(sentence.has("hedged") for sentence in in_text),
    }
    inference = Inference(
        rate(memory, said, analysis, severity),
        content_type,
        read_by,
        tuple(filter(found.get, SIGNALS)),
        risk_kind=risk.reading.kind if risk else None,
        severity=severity,
        lasts=None if found["leaving"] else _lasts(risks),
        analysis=analysis,
    )
    # The first pass can tell that two risks are one, but not that a memory ends or contradicts another.
    is_compared = own and (firm or reader is not first_pass())
    return inference, choose_passage(memory, content_type, in_text, firm, analysis) if is_compared else None


def _open_risks(sentences: Sequence[Sentence], reader: Reader) -> list[Sentence]:
    """Less those that the memory itself goes on to end: "The site went down at noon. It is fixed now"."""
    risks = []
    for place, sentence in enumerate(sentences):
        if sentence.has("risk"):
            pairs = [(sentence.text, later.text) for later in sentences[place + 1 :] if later.has("over")]
            if all(pair.relation != "resolves" for pair in reader.relate(pairs[:2])):
                risks.append(sentence)
    return risks


def _says_nothing(sentence: Sentence) -> bool:
    """Such a memory is never cited, so the label's own cut-off is too low."""
    return sentence.has("boilerplate") and sentence.chance("boilerplate") >= _SURE_BOILERPLATE


def _is_firm(risk: Sentence) -> bool:
    return risk.chance("risk", "leaving") >= FIRM


def _weight(risk: Sentence) -> tuple[bool, bool, float]:
    return _is_firm(risk), risk.key_point is None, risk.reading.severity * risk.chance("risk")


def _is_private(sentence: Sentence) -> bool:
    """The label errs towards privacy, which must not hide a company's breach or outage from its tenant."""
    is_impersonal = sentence.has("risk") and sentence.reading.kind in _IMPERSONAL
    return sentence.has("private") and not (is_impersonal and sentence.chance("private") < FIRM)


def _lasts(risks: Sequence[Sentence]) -> timedelta | None:
    if not risks or any(risk.reading.severity >= GRAVE for risk in risks):
        return None
    if all(risk.has("passing") for risk in risks):
        return PASSING
    return FADING if all(risk.chance("passing") >= _MAY_PASS for risk in risks) else None


def _analysis(sentences: Sequence[Sentence], risk: Sentence | None, content_type: str, *, by_owner: bool) -> Analysis:
    analysis: Analysis = {}
    subjects = [sentence.subjects for sentence in sentences]
    if ranked := [own[rank] for rank in (0, 1) for own in subjects if len(own) > rank]:
        analysis["subjects"] = [subject for subject, _ in Counter(ranked).most_common(MAX_SUBJECTS)]
    if doubtful := doubts(sentences, content_type):
        analysis["doubts"] = doubtful
    if statement := statement_class(sentences):
        analysis["statement"] = statement
    if not by_owner:
        return analysis | {"labels": ["not_the_owners"]}
    if labels := [label for label in ("standing", "decision") if any(s.has(label) for s in sentences)]:
        analysis["labels"] = labels
    if risk:
        analysis["risk"] = _risk_mark(risk)
    for sentence in reversed(sentences):
        if sentence.has("over") and not sentence.has("risk"):
            analysis["resolves"] = {"span": sentence.span}
        if not sentence.reading.labels.isdisjoint(("forward", "decision")) and DATE.search(sentence.text):
            analysis["plan"] = {"span": sentence.span}
    return analysis


def _risk_mark(sentence: Sentence) -> RiskMark:
    start, end = trouble = sentence.reading.trouble or (0, min(len(sentence.text), 60))
    mark = RiskMark(
        span=sentence.span,
        cue=[sentence.start + start, sentence.start + end],
        trouble=sentence.words(trouble),
        subject=next(iter(sentence.subjects), ""),
        strength=sentence.chance("risk", "leaving"),
        clarity=sentence.reading.clarity,
    )
    if sentence.key_point is not None:
        mark["key_point"] = sentence.key_point
    return mark


def _content_type(sentences: Sequence[Sentence]) -> str:
    """What most of its words read like."""
    votes: Counter[str] = Counter()
    for sentence in sentences:
        votes[sentence.reading.content_type] += len(sentence.text)
    name = next((name for name, count in votes.items() if count >= _SURE_TYPE * votes.total()), DEFAULT_TYPE)
    # These profiles expect risks and doubts, which one remark about a business should not be held to.
    return DEFAULT_TYPE if name in DOCUMENTS and votes.total() < _SHORTEST_DOCUMENT else name
