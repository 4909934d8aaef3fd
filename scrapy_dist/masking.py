"""Keeps the login that a URL may hold out of logs, output and results."""

import re

_LOGIN_IN_TEXT = re.compile(r"(?<=://)[^/\s]*@")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/]*@")
_UP_TO_LAST_AT = re.compile(r"^(\w+://)?.*@", re.DOTALL)
_USERINFO = re.compile(r"^([^/]*//)[^/?#]*@")
_MASK = "***@"


def masked(text: str) -> str:
    """Running text, with the login of each URL in it hidden."""
    return _LOGIN_IN_TEXT.sub(_MASK, text)


def masked_url(url: str) -> str:
    """One URL that may be broken, so that there is no telling where a password ends."""
    return _UP_TO_LAST_AT.sub(rf"\1{_MASK}", url)


def masked_error(error: str, url: str) -> str:
    """An error about `url`, which may quote the login without the URL around it."""
    login = _LOGIN_IN_URL.search(url)
    return masked(error.replace(login[0], _MASK) if login else error)


def without_credentials(url: str) -> str:
    """A valid URL less its login, still fit to be requested."""
    return _USERINFO.sub(r"\1", url)
