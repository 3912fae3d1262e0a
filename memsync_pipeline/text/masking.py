"""Hide secrets and contact details in text that is about to be quoted, published or sent to a model.

Every pattern starts at a boundary and repeats possessively or a bounded number of times, so the cost is linear.
"""

import re

_EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[^\W_][\w-]{0,62}+\.){1,6}[^\W\d_]{2,24}+(?![\w-])")
_URL_LOGIN = re.compile(r"(?<=://)[^\s/@:]{0,128}+:[^\s/]{1,256}(?=@)")
_PASSWORD = re.compile(r"(?i)\b(password|passwd|pwd|secret|token|api[_ -]?key)(\s{0,3}[:=]\s{0,3})[^\s\[]\S*+")
_TOKEN = re.compile(r"(?<![\w-])(?:sk-|[sr]k_live_|gh[pousr]_|xox[abprs]-|AKIA)[\w-]{12,}+")
_CARD = re.compile(r"(?<![\w.-])\d{4}(?:[ -]?\d{4}){3}(?![\w-])")


def mask(text: str) -> str:
    """The text with each secret replaced by a marker such as `[secret]` or `[email]`. Masking twice changes nothing."""
    if "@" in text:
        text = _EMAIL.sub("[email]", _URL_LOGIN.sub("[secret]", text))
    return _CARD.sub("[card]", _TOKEN.sub("[secret]", _PASSWORD.sub(r"\1\2[secret]", text)))
