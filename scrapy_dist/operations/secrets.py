"""Hides credentials in what is shown of requests."""

import re
from typing import Any
from urllib.parse import unquote_plus

from scrapy_dist import masking

MASK = "***"

_ANYWHERE = re.compile(
    r"token|secret|passw|passphrase|credential|signature|sess(ion|id)|cookie|csrf|xsrf|authoriz"
    r"|(api|access|app|auth|private|license|subscription)key"
)
# These are too often part of harmless words, such as "keyword" and "author".
_WORDS = {"auth", "authentication", "bearer", "code", "hmac", "jwt", "key", "otp", "pass", "pw"}
_WORDS |= {"pwd", "sas", "sid", "sig", "ticket"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

# Also in a URL that is percent-encoded as the value of another's parameter.
_PARAMETER = re.compile(r"(?:[?&;#]|%3F|%26)((?:[\w.\[\]-]|%5[BDF]){1,80})(=|%3D)", re.IGNORECASE)
_VALUE = re.compile(r"""[^&#\s"<>]*""")
# In JSON, in Python's notation, or as a header line.
_QUOTED_NAME = re.compile(r"""(["'])([\w.-]{1,80})\1\s*:\s*""")
_QUOTED_VALUE = re.compile(
    r"""\{[^}]*\}?|\[[^\]]*\]?|b?"(?:[^"\\]|\\.)*"?|b?'(?:[^'\\]|\\.)*'?|[^,}\s]*"""
)
_HEADER = re.compile(r"\b((?:authorization|cookie|api-key|-token): +)[^\r\n]+", re.IGNORECASE)


def is_secret(name: str) -> bool:
    """Whether a parameter or header of this name is likely to hold a credential."""
    words = [word.lower() for word in _WORD.findall(unquote_plus(name))]
    if words[-1:] == ["code"] and len(words) > 1:  # OAuth's is plain "code"; "zip_code" is not.
        words.pop()
    return bool(_ANYWHERE.search("".join(words)) or _WORDS.intersection(words))


def mask(text: str) -> str:
    """A URL or any text, less logins, cookies and the values that have a secret's name."""
    text = _HEADER.sub(rf"\1{MASK}", masking.masked(text))
    text = _mask_values(text, _PARAMETER, 1, _VALUE, MASK)
    return _mask_values(text, _QUOTED_NAME, 2, _QUOTED_VALUE, f'"{MASK}"')


def mask_within(value: Any) -> Any:
    """Masks every text in nested lists and dicts."""
    if isinstance(value, dict):
        return {mask(name): mask_within(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(mask_within, value))
    return mask(value) if isinstance(value, str) else value


def mask_header(name: str, value: str) -> str:
    return MASK if is_secret(name) else mask(value)


def _mask_values(
    text: str, names: re.Pattern[str], group: int, values: re.Pattern[str], hidden: str
) -> str:
    parts, done = [], 0
    for name in names.finditer(text):
        if name.start() >= done and is_secret(name[group]):
            value = values.match(text, name.end())
            if value and value[0]:
                parts += [text[done : name.end()], hidden]
                done = value.end()
    return "".join(parts) + text[done:]
