"""Hide secrets and contact details in text that is about to be quoted, published or sent to a model.

Every pattern starts at a boundary and repeats possessively or a bounded number of times, so the cost is linear.
Mask a text before cutting it: half a secret is not recognised.
"""

import base64
import binascii
import re
import string
from collections.abc import Callable
from typing import Any

SECRET, EMAIL, PHONE, CARD = MARKERS = ("[secret]", "[email]", "[phone]", "[card]")

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z ]{0,30}-----|(?:(?:\s|\\n)*+[\w+/=]{16,}+)*+)"
)
_URL_LOGIN = re.compile(
    r"(?<=://)(?:[^\s/@:\[]{0,128}+:(?!\d{1,5}/|//)(?:(?!://)[^\s\"]){1,128}?|\w{16,128}+)(?=@[^\s@?,\"]{1,64}+(?!@))"
)
_WEBHOOK = re.compile(r"(hooks\.slack\.com/\w{1,12}/|discord(?:app)?\.com/api/webhooks/)[\w/-]++")
_EMAIL = re.compile(
    r"(?<![A-Za-z0-9_.%+\u00c0-\u024f-])(?!git@)[A-Za-z0-9_.%+\u00c0-\u024f-]++(?:'[A-Za-z0-9_.+]{1,40}+)?"
    r"@(?!\dx\.)(?:[A-Za-z0-9\u00c0-\u024f-]{1,63}+\.){1,6}[A-Za-z]{2,24}+"
)
_KNOWN_TOKEN = re.compile(
    r"(?<![A-Za-z0-9_-])(?:"
    r"eyJ[\w-]{8,}+\.[\w-]{4,}+\.[\w-]*+|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}+|SG\.[\w-]{16,}+\.[\w-]{16,}+"
    r"|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|[sr]k_(?:live|test)_|whsec_|shp(?:at|ss)_|ya29\.)[\w-]{8,}+"
    r"|(?:sk|pypi|key)-(?=[\w-]{0,80}?[\dA-Z])(?=[\w-]{0,40}?[^\W_]{12})[\w-]{16,}+"
    r"|(?:hf|npm|tok|gsk|pat|sk|dop_v1)_(?=[a-z]{0,40}+[\dA-Z])[^\W_]{16,}+|\$(?:2[aby]|argon2id?)\$[\w$./+=,]{20,}+"
    r")",
    re.ASCII,
)
_LONG_WORD = re.compile(r"(?<![A-Za-z0-9_+/-])[A-Za-z0-9_+/-]{20,}+={0,2}")
_PIECES = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]+(?![a-z]{2})|[a-z]|\d+")
_AUTHORIZATION = re.compile(r"\b(Bearer|bearer|Basic) ([\w.~+/=-]{8,}+)", re.ASCII)
_COMMAND_LOGIN = re.compile(
    r"(\bcurl\b[^\n]{0,200}? (?:-u|--user) ['\"]?|\bmysql\w{0,5} [^\n]{0,200}?(?<= )-p|\bsshpass -p ?)"
    r"[^\s\[]\S*+"
)

_PASSWORD_NAMES = (
    "password|passwd|passphrase|passcode|pwd|passwort|mot de passe|contraseña|senha|пароль|密码|パスワード"
)
_KEY_NAMES = r"secret|token|credentials?|(?:api|access|secret|private|account|licen[cs]e|encryption|signing)[ _-]?key"
_CODE_NAMES = "pin|cvv|cvc|otp|ssn|(?:security|verification|recovery|door|gate|alarm|access|2fa) code"
_NAMED_VALUE = re.compile(
    rf"(?:(?P<password>{_PASSWORD_NAMES}|(?<![a-z])(?:pw|pass(?=[\"']?[:=])))"
    rf"|{_KEY_NAMES}|(?<=[_?&-])(?:key|sig|signature)(?==)"
    rf"|(?<![a-z])(?P<code>{_CODE_NAMES})(?: number| code)?)(?![a-z])"
    r"(?:(?P<assigned>(?: is(?=:))?[\"'*]{0,2}[ \t]{0,3}(?:=>|:=|[:=\uff1a是])\*{0,2}[ \t]{0,3})"
    r"|(?P<told>(?: (?:for|to|of|on|at|from|I|we|he|she|they)(?: [^\s,;:]{1,40}+){1,4}?)?"
    r"(?: (?:is|was|will be|est|ist|es|(?:changed|reset|set) to|to)(?: now| still)?:?|['\u2019]s|:| [\u2013-]) )| )"
    r"(?=(?P<value>\"[^\"\n]{1,200}+\"|'[^'\n]{1,200}+'|`[^`\n]{1,200}+`|“[^”\n]{1,200}+”"
    r"|[^\s\"\u3000-\u9fff\uff0c]{1,400}+))",
    re.IGNORECASE,
)
# Letters with both a digit and a sign are no word, version or product: near "password" or "login", they are one.
_LOGIN = re.compile(rf"{_PASSWORD_NAMES}|log[ -]?in|credentials", re.IGNORECASE)
_STRONG_PASSWORD = re.compile(
    r"(?<![^\s\"'(:=/])(?=[\w!#$%&*@^]{0,64}?\d)(?=\w{1,64}+[!#$%&*@^])(?=[\w!#$%&*@^]{0,64}?[a-z]{2})"
    r"(?![a-z]{1,64}+#\d++\b)"
    r"[A-Za-z][\w!#$%&*@^]{7,64}+(?![/=]|\.\w)",
    re.ASCII,
)
_SIGN = re.compile(r"[!#$%&*@^]")
_NEARBY = 60
_NAME_PARTS = (
    *("pass", "pw", "secret", "token", "credential", "key", "sig", "pin", "cvv", "cvc", "otp", "ssn", "code"),
    *("login", "log in", "log-in", "contraseña", "senha", "пароль", "密码", "パスワード"),
)
_NAME = re.compile(f"(?:{_PASSWORD_NAMES}|{_KEY_NAMES}|{_CODE_NAMES}|pw|pass|key|sig|signature)(?![a-z])")
_SECRET_FIELD = re.compile(
    rf"(?:{_PASSWORD_NAMES}|{_KEY_NAMES}|authorization|(?<![a-z])(?:{_CODE_NAMES}))$", re.IGNORECASE
)
_PHONE_FIELD = re.compile(r"(?:phone|mobile|(?<![a-z])(?:tel|fax))(?:[ _-]?(?:number|no))?$", re.IGNORECASE)
_PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:['\u2019/-][^\W\d_]+)*")
_STATE = re.compile(
    r"\w*(?:ed|ing|en|ly|ble|ive|ful|less|ous|al|ory|ary|correct|valid|secure|safe|known|clear|reset)"
    r"|strong|simple|complex|different|public|private|secret|enough|perfect|current|random|unique|[a-z]+n['\u2019]t",
    re.IGNORECASE,
)
_NOT_A_VALUE = re.compile(r"[\[<{$(*]|%\(|https?://|[\d,.-]+[-%kKmM]?[a-z-]*$|(?:true|false|null|none)$", re.IGNORECASE)

_NUMBER = re.compile(
    r"(?<![A-Za-z0-9_/#$€£+])(?<!\d[.,:])(?<![A-Za-z0-9]-)\+?\(?\d(?:[ \u00a0.()\u2010-\u2013-]{0,2}+\d){6,}+", re.ASCII
)
_CARD = re.compile(r"(?<![\d.+-])(?:\d{4}([ \u00a0.-])(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{4})|\d{14,16})(?![\d-])")
_CARD_BRAND = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12}")
_PHONE = re.compile(
    r"\+[1-9](?:[ .()-]{0,2}\d){7,13}(?!\d)"
    r"|(?<![\d.-])(?:1[ .-]?)?(?:\(\d{3}\)[ -]?\d{3}[ .-]?|\d{3}([.-])\d{3}\1|[2-9]\d\d \d{3}[ -])\d{4}(?![.-]?\d)"
    r"|^(?:0[1-9](?:[ .-]\d\d){4}|\(?0[1-9]\d{0,3}\)?[ -]\d{3,4}[ -]?\d{3,4})$"
)
_SOCIAL_SECURITY = re.compile(r"\d{3}-\d\d-\d{4}")
_DATE = re.compile(r"\d{4}([.-])\d\d?\1\d\d?(?!\d)|\d\d?([.-])\d\d?\2\d{4}|(?:19|20)\d\d[ -]+(?:19|20)\d\d$|\d+\.\d+$")
_PHONE_CUE = re.compile(
    r"(?:phone|\b(?:mobile|cell|tel|fax|whatsapp|call|text|ring|reach|dial"
    r"|(?:my|her|his|their|our|contact|new|work|home) number)\b|电话|手机)"
    r"(?:[\W_]{1,4}(?:number|no|is|s|me|us|her|him|them|back|at|on|now|to)\b){0,4}[\W_是号码]{0,4}$",
    re.IGNORECASE,
)
_DASHES = dict.fromkeys(range(0x2010, 0x2014), "-")
_IN_A_TOKEN = f"{string.ascii_letters}_+/.$-"
_SHAPES = bytes.maketrans(f"{string.digits}{_IN_A_TOKEN}".encode(), b"0" * 10 + b"x" * len(_IN_A_TOKEN))

MAY_HOLD_SECRET = (
    rf"(?i:{'|'.join(_NAME_PARTS)}|bearer |basic |authorization)|@|[\w+/.$-]{{14}}|\d(?:\D{{0,2}}\d){{6}}| -|\\u"
)
"""A pattern for Polars. What it does not match, as text or as JSON, masking leaves alone."""


def mask(text: str) -> str:
    """The text with each secret replaced by one of the `MARKERS`. Masking twice changes nothing."""
    # A marker makes new boundaries, at which a second secret may show. Real text is done after one round.
    for _ in range(4):
        if (masked := _mask_once(text)) == text:
            break
        text = masked
    return text


def mask_json(value: Any, name: str = "") -> Any:
    """Parsed JSON with its texts masked, and the values under names such as `password` or `phone`."""
    if isinstance(value, dict):
        return {mask(key): mask_json(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_json(item, name) for item in value]
    if not value or value is True or value in MARKERS:
        return value
    if _SECRET_FIELD.search(name[-40:]):
        return SECRET
    written = str(value)
    if _PHONE_FIELD.search(name[-40:]) and sum(map(str.isdigit, written)) >= 7:
        return PHONE
    masked = mask(written)
    return value if masked == written else masked


def _mask_once(text: str) -> str:
    """Each step is behind a test that costs far less than its pattern."""
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(SECRET, text)
    if "://" in text:
        text = _WEBHOOK.sub(rf"\1{SECRET}", _URL_LOGIN.sub(SECRET, text) if "@" in text else text)
    if "@" in text:
        text = _EMAIL.sub(EMAIL, text)
    shape = text.encode(errors="replace").translate(_SHAPES)
    if b"x" * 14 in shape.replace(b"0", b"x"):
        text = _LONG_WORD.sub(_unless(_is_readable, SECRET), _KNOWN_TOKEN.sub(SECRET, text))
    if "earer " in text or "Basic " in text:
        text = _AUTHORIZATION.sub(lambda match: f"{match[1]} {SECRET}" if _authorises(match) else match[0], text)
    if " -" in text:
        text = _COMMAND_LOGIN.sub(rf"\1{SECRET}", text)
    if shape.count(b"0") >= 7:
        text = _NUMBER.sub(_mask_number, text)
    return _mask_named_values(text)


def _unless(is_harmless: Callable[[re.Match[str]], bool], marker: str) -> Callable[[re.Match[str]], str]:
    return lambda match: match[0] if is_harmless(match) else marker


def _is_readable(match: re.Match[str]) -> bool:
    """Names, paths, hashes and UUIDs keep to one case or to long runs of it. A random key keeps switching."""
    word = match[0]
    if word.islower() or word.isupper():
        # In one case, only a long unbroken mix of digits and letters beyond the hexadecimal ones is a key.
        longest = max(re.split("[_+/-]", word), key=len)
        return len(longest) < 28 or not re.search("[g-zG-Z]", longest) or len(re.findall(r"\d+", longest)) < 4
    parts = [part for part in re.split("[_+/-]", word) if not (part.islower() or part.isupper() or part.isdigit())]
    pieces = [piece for part in parts for piece in _PIECES.findall(part)]
    size = sum(map(len, pieces))
    in_words = sum(len(piece) for piece in pieces if len(piece) > 3 and re.search("[aeiouy]", piece))
    return size < 16 or size >= 3.2 * len(pieces) or in_words >= 0.55 * size


def _authorises(match: re.Match[str]) -> bool:
    if match[1] != "Basic":
        return not _PLAIN_WORDS.fullmatch(match[2].rstrip("."))
    try:
        login = base64.b64decode(match[2].rstrip("."), validate=True)
    except binascii.Error:
        return False
    return b":" in login and login.isascii()


def _mask_number(match: re.Match[str]) -> str:
    """A run of digits and separators, which may hold several numbers."""
    text, run = match.string, match[0].translate(_DASHES)
    if re.match("-?[A-Za-z0-9_]{2}", text[match.end() : match.end() + 3]):
        return match[0]  # the start of a hash or a UUID
    before = text[max(0, match.start() - 48) : match.start()]
    if _SOCIAL_SECURITY.fullmatch(run):
        return SECRET
    said_to_be_card = "card" in before[-24:].lower()
    masked = _CARD.sub(_unless(lambda number: not _is_card(number, said_to_be_card), CARD), run)
    masked = _PHONE.sub(PHONE, masked)
    if masked == run and len(run) <= 20 and not _DATE.match(run) and _PHONE_CUE.search(before):
        return PHONE
    return match[0] if masked == run else masked


def _is_card(number: re.Match[str], said_to_be_card: bool) -> bool:
    """One number in ten passes Luhn's check, so it must also start as a card does."""
    digits = re.sub(r"\D", "", number[0])
    luhn = sum(sum(divmod(int(digit) << (place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return (luhn % 10 == 0 and bool(_CARD_BRAND.fullmatch(digits))) or (said_to_be_card and bool(number[1]))


def _mask_named_values(text: str) -> str:
    lowered = text.replace("İ", "I").lower()  # the one capital whose small form is longer
    if not any(map(lowered.__contains__, _NAME_PARTS)):
        return text
    kept: list[str] = []
    done = 0
    for name in _NAME.finditer(lowered):
        if name.start() < done or not (match := _NAMED_VALUE.match(text, name.start())):
            continue
        start, value = match.start("value"), match["value"]
        if quoted := value[0] in "\"'`“" and value[-1] in "\"'`”" and len(value) > 2:
            start, value = start + 1, value[1:-1]
        else:
            value = re.split(r"[&;](?=\w+=)", value)[0].rstrip(".,;:?)]}'")
        if value and _is_secret(match, value, quoted):
            kept += text[done:start], SECRET
            done = start + len(value)
    text = "".join([*kept, text[done:]])
    may_hold_one = _SIGN.search(text) and _LOGIN.search(text)
    return _STRONG_PASSWORD.sub(_unless(_is_far_from_a_login, SECRET), text) if may_hold_one else text


def _is_far_from_a_login(match: re.Match[str]) -> bool:
    return not _LOGIN.search(match.string, max(0, match.start() - _NEARBY), match.end() + _NEARBY)


def _is_secret(match: re.Match[str], value: str, quoted: bool) -> bool:
    """Tells "the password is hunter2" from "the password is wrong"."""
    stated = match["assigned"] or match["told"]
    if value.startswith(MARKERS):
        return False
    if match["code"] or value.isdigit():
        least = 3 if match["code"] else 4 if match["password"] and stated else 12
        return value.rstrip("!").isdigit() and len(value) >= least
    if _NOT_A_VALUE.match(value) and not (match["password"] and stated and value[0] == "$" and value[1:2].islower()):
        return False
    if match["assigned"] and (quoted or match["assigned"] == "=" or (match["password"] and _ends_there(match))):
        return True
    if match["password"] and stated and (quoted or value.count("-") >= 3 or _is_told_as_a_word(match, value)):
        return True
    word = value.rstrip("!")
    is_plain = _PLAIN_WORDS.fullmatch(word) and (word[1:].islower() or word.isupper() or len(word) < 8)
    has_digit = any(map(str.isdigit, word))
    if match["password"]:
        return not is_plain and len(word) >= 5 and word.isascii() and bool(stated or (has_digit and " " not in word))
    return has_digit and len(word) >= (8 if stated else 12) and " " not in word


def _is_told_as_a_word(match: re.Match[str], value: str) -> bool:
    """As in "my password is swordfish": a word that ends its clause, and is no state that a password can be in."""
    after = match.string[match.start("value") + len(value) :][:5]
    is_last = not after.strip() or after[0] != " " or after in (" and ", " but ")
    is_stated = (match["told"] or "").endswith((" is ", " was ", " now ", "changed to ", "set to "))
    return is_last and is_stated and len(value) > 5 and not _STATE.fullmatch(value.rstrip("!"))


def _ends_there(match: re.Match[str]) -> bool:
    """In "password: swordfish" the word is the value; in "password: it does not work" it starts a sentence."""
    after = match.string[match.end("value") : match.end("value") + 2]
    return not after.strip() or after[0] != " " or not after[1].islower() or match["value"][-1] in ",;."
