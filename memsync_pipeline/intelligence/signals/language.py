"""Tell English, which the rules cover, from everything else."""

import re
from collections.abc import Sequence

from memsync_pipeline.intelligence.signals.phrasebook import phrase_tree

FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could did do does
    for from had has have he her here him his how i if in into is it its just let me more most my no not now of off on
    one only or other our out over really she should so some such than that the their them then there these they this
    those to too up us very was we were what when where which who why will with would you your 's 't 're 've 'll 'd 'm
    , ; : - — – $""".split()  # noqa: SIM905
)
# Common in other languages of the Latin script too, so they say nothing.
_SHARED = frozenset("a i in is me no on so to was we will do as an am be by he her had of for at also all my".split())  # noqa: SIM905
_ENGLISH = frozenset(word for word in FUNCTION_WORDS - _SHARED if word[-1].isalpha())
_FOREIGN = frozenset(
    """el la los las una del que por para con pero muy está es un en de se su mi al lo como más tengo hay gracias hola
    le les des du une est et je nous vous il elle pas pour dans avec sur au aux ce cette mon sont qui ne merci bonjour
    der das und ist nicht ich wir ein eine einen mit auf für dem den zu von sich wird sind habe auch nach bei danke im
    di che non per sono della gli è ho nel alla grazie ciao não uma os em um foi meu minha com você obrigado ao na da
    het een ik niet van zijn voor dat wij heb och att det är jag inte på som har og ikke jeg er til av
    nie się jest że jak czy oraz jsem není ve bir bu için ile çok değil ja ei että olen oli hän az egy nem hogy
    yang dan tidak saya ini itu untuk dengan akan și este sunt cu và của là không tôi ang ng mga kwa ya""".split()  # noqa: SIM905
)
_NAME = re.compile(r"(?<=\w )[A-ZÀ-Þ]\w+|\b[A-Z]{2,}\b")
_LAST_LATIN_LETTER = "\u024f"


def is_english(text: str, words: Sequence[str]) -> bool:
    """Short or nameless English gets the benefit of the doubt; it takes evidence to say otherwise."""
    english = sum(map(_ENGLISH.__contains__, words))
    foreign = sum(map(_FOREIGN.__contains__, words))
    unusual = [word for word in words if not word.isascii() and word.isalpha()]
    if english and not foreign and not unusual:
        return True
    spelled = [word for word in words if word.isalpha()]
    # An unspaced script makes one long word of a sentence, and each of its letters says as much as a short word.
    other_script = sum(len(word) for word in unusual if word[0] > _LAST_LATIN_LETTER)
    if 2.5 * other_script > sum(map(len, spelled)) - other_script and other_script > 4 * english:
        return False
    tree = phrase_tree()
    known = sum(word in tree and word not in FUNCTION_WORDS and word not in _FOREIGN for word in spelled)
    shared = sum(map(_SHARED.__contains__, spelled))
    # Names keep their spelling in any language.
    names = {name.lower() for name in _NAME.findall(text)}
    against = sum(word in _FOREIGN or 0.6 * (not word.isascii()) for word in spelled if word not in names)
    if against > english + 0.5 * known + 0.3 * shared and against >= min(1.2, 0.3 * len(spelled)):
        return False
    return bool(english or known or shared) or len(spelled) < 8 or "_" in text
