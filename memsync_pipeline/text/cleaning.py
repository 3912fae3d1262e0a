"""Take out of a text what says nothing about its subject: links, handles, markup, masks, time stamps and signatures.

Every pattern starts at a boundary and repeats possessively or a bounded number of times, so the cost is linear.
"""

import html
import re

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:Z| ?[+-]\d\d:?\d\d| ?(?:UTC|GMT|[AaPp][Mm])\b)?"
_DAY = r"(?:\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4})"
_TAGS = "a|b|i|u|p|br|hr|em|strong|div|span|ul|ol|li|h[1-6]|img|pre|code|table|tbody|tr|td|th|font|html|body|blockquote"

TIME_STAMP = re.compile(rf"\[(?:{_DAY}[T ]?)?(?:{_CLOCK})?\]|(?<![\w:/-])(?:{_DAY}(?:T|,? ){_CLOCK}|\d\d:\d\d:\d\d\b)")
"""What a program puts on a line. A bare date, or a bare hour and minute, is something that the writer said."""

# A closing of a few words and a comma on its own line, then up to five short lines that are not sentences.
_SIGNATURE = re.compile(
    r"(?<=\S)(?:\r?\n){1,3}(?:\w++ ){0,3}\w++,(?:(?:\r?\n){1,2}[A-Z][^\n?!]{0,50}){1,5}(?<![.\s])\s*\Z"
)
# Each with what a text must hold for the pattern to be worth trying.
_NOISE = (
    ("://", re.compile(r"(?<=\])\(\w{2,8}://[^\s)]*+\)|\b\w{2,8}://\S*[^\s.,;:!?)\]\"']")),
    ("www.", re.compile(r"\bwww\.\S*[^\s.,;:!?)\]\"']")),
    # Not a decorator or a package's scope: @app.get, @cache(), @types/node.
    ("@", re.compile(r"(?:\bRT |^\.)?(?<![\w`])@\w{2,40}+(?![(/`]|\.\w):?|<@\w{2,40}+>")),
    ("<", re.compile(rf"(?i)</?(?:{_TAGS})(?:\s[^<>]{{0,500}}+)?/?>|<!--[^<>]{{0,2000}}+>")),
    ("XX", re.compile(r"\{?\$? ?(?<![^\W\d])X{2,}+(?:[/ -]{1,2}(?:X{2,}+|\d{2,4}(?<=[/-]\d{4})))*+(?![^\W\d])\}?")),
    ("xxx", re.compile(r"\bx{3,}+\b")),
    ("[", re.compile(r"(?i)\[(?:secret|email|phone|card|redacted|removed|deleted|name|site|url|link|inaudible)\]")),
    ("<", re.compile(r"<(?:REDACTED|PERSON|NAME|EMAIL|PHONE|URL|LOCATION|DATE)[A-Z_\d]{0,20}>")),
    ("█", re.compile("█++")),
    ("*", re.compile(r"\*{2,}+")),
    ("`", re.compile(r"```\w{0,20}+|`")),
    ("#", re.compile(r"(?m)^#{1,6}+(?= )|(?<![\w&])#(?=[^\W\d])")),
    ("{$", re.compile(r"\{(?=\$)|(?<=\d)\}")),
    (":", TIME_STAMP),
    ("[", TIME_STAMP),
    ("Dream summary", re.compile(r"^Dream summary for session .{0,250}?: (?=\S)")),
    ("\n--", re.compile(r"(?s)\n-- ?\r?\n.{0,600}\Z")),
    ("\n", _SIGNATURE),
    ("Sent from my", re.compile(r"\bSent from my [\w ]{1,30}\.?\s*\Z")),
    ("^", re.compile(r"(?<= )\^[A-Z]{2,3}\s*\Z")),
)
_ENTITY = re.compile(r"&(?:amp;)?(?:[a-zA-Z]{2,8}|#\d{2,6}|#[xX][\da-fA-F]{2,5});")
_SPACE_BEFORE_MARK = re.compile(r" (?=[.,;:!?)](?: |$))")


def clean(text: str) -> str:
    """The text with its noise blanked by spaces. It keeps its length, so a span in it is a span in the original."""
    if "&" in text:
        text = _ENTITY.sub(_decoded, text)
    for sign, pattern in _NOISE:
        if sign in text:
            text = pattern.sub(_blanked, text)
    return text


def plain(text: str) -> str:
    """The cleaned text on one line, to embed or to quote. Spans in it do not map back."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: _decoded(entity).rstrip(" ") or " ", text)
    return _SPACE_BEFORE_MARK.sub("", " ".join(clean(text).split()))


def _blanked(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _decoded(entity: re.Match[str]) -> str:
    return html.unescape(html.unescape(entity[0])).replace("\xa0", " ").ljust(len(entity[0]))
