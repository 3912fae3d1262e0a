"""Tell English, which the rules cover, from everything else."""

import re
from collections.abc import Sequence

from memsync_pipeline.enrich.signals.phrasebook import phrase_tree
from memsync_pipeline.enrich.signals.words import FUNCTION_WORDS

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
    yang dan tidak saya ini itu untuk dengan akan și este sunt cu và của là không tôi ang ng mga kwa ya
    mir mich dich uns sie ihr mein meine meinen meinem meiner sein seine ihre unser unsere kein keine keinen einem
    einer haben hatte waren wurde werden kann muss soll möchte macht geht gibt kommt wohnt arbeitet schon wieder
    noch kaum sehr viel heute morgen gestern immer nur aber oder wenn weil dass zum zur vom beim aus über zwei drei
    gern gerne jetzt mehr montag dienstag mittwoch donnerstag freitag samstag sonntag fils fille mère père perdu mes
    ses ils elles suis sommes avons avez ont était fait aime habite travaille veut peut très trop beaucoup encore
    toujours demain aujourd hui depuis chez mais deux trois rien jamais notre votre leur cet ces moi à été estoy
    estamos están tiene tienen tenemos puedo puede quiero quiere gusta gustan vive trabaja trabajo mucho mucha hoy
    ayer mañana ahora siempre nunca nada también porque cuando desde hasta mis sus nuestro nuestra este esta esto
    fue soy unos hij zij jij wij mijn onze geen hebben heeft moet wil wordt woont werkt houdt gaat niets naar ook
    nog maar weer veel vandaag gisteren altijd heel erg twee bij uit deze zeer kapot baas ziek madre padre figlio
    figlia mio miei sua suo nostro nostra siamo abbiamo hanno posso può devo voglio piace abita lavora lavoro molto
    troppo oggi ieri domani sempre ancora anche perché questo questa dei delle degli nella sul sulla dal più già
    stato stata""".split()  # noqa: SIM905
)
# Foreign words that are English words or names too, and so count for half.
_AMBIGUOUS = frozenset(
    """die hat war mag bin den mit van per non con au mon ma sa ton mal pour dos sin ha mia sta fa ben op te
    kan y e o""".split()  # noqa: SIM905
)
_FOREIGN |= _AMBIGUOUS
_FOREIGN_SPELLING = re.compile(
    r"ß|ij[dfgklnpst]|..(?:[^aeiou]ungen|[tzgh]ung|keit|heit|lich|isch|zione|ción|mente|iamo|amos|iendo|eux)$"
    r"|^(?:ge|ver)(?:sch|st)\w+en$"
)
_GERMAN_OPENING = re.compile(r"(?:Die|Der|Das) [A-ZÄÖÜ]\w+ [a-zäöü]")
_NAME = re.compile(r"(?<=\w )[A-ZÀ-Þ]\w+|\b[A-Z]{2,}\b")
_LAST_LATIN_LETTER = "\u024f"


def is_english(text: str, words: Sequence[str]) -> bool:
    """Short or nameless English gets the benefit of the doubt; it takes evidence to say otherwise."""
    if text.isascii() and _FOREIGN.isdisjoint(words) and not _ENGLISH.isdisjoint(words):
        return True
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
    against = sum(_foreignness(word) for word in spelled if word not in names)
    against += 0.5 * bool(_GERMAN_OPENING.match(text))
    if against > english + 0.5 * known + 0.3 * shared and against >= min(1.2, 0.3 * len(spelled)):
        return False
    return bool(english or known or shared) or len(spelled) < 8 or "_" in text


def _foreignness(word: str) -> float:
    if word in _FOREIGN:
        return 0.5 if word in _AMBIGUOUS else 1.0
    return 1.0 if _FOREIGN_SPELLING.search(word) else 0.6 * (not word.isascii())
