"""Helpers that scrapy-redis projects import."""

import json
from typing import Any


class TextColor:
    """Terminal escape codes."""

    OKGREEN, WARNING, FAIL = "\x1b[92m", "\x1b[93m", "\x1b[91m"
    OKBLUE, HEADER, OKCYAN = "\x1b[94m", "\x1b[95m", "\x1b[96m"
    ENDC, BOLD, UNDERLINE = "\x1b[0m", "\x1b[1m", "\x1b[4m"


def bytes_to_str(s: Any, encoding: str = "utf-8") -> Any:
    """Decodes bytes, and returns anything else as it is."""
    return str(s, encoding) if isinstance(s, bytes) else s


def convert_bytes_to_str(data: Any, encoding: str = "utf-8") -> Any:
    """Like `bytes_to_str`, also inside dicts and tuples."""
    if isinstance(data, dict):
        return dict(convert_bytes_to_str(tuple(data.items()), encoding))
    if isinstance(data, tuple):
        return tuple(convert_bytes_to_str(part, encoding) for part in data)
    return bytes_to_str(data, encoding)


def is_dict(string_content: str | bytes) -> bool:
    """Whether the text is a JSON object."""
    try:
        return isinstance(json.loads(string_content), dict)
    except ValueError:
        return False
