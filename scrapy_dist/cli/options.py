"""Types of the options that several verbs have."""

import math
from argparse import ArgumentTypeError


def seconds(text: str) -> float:
    if not 0 <= (value := float(text)) < math.inf:
        raise ArgumentTypeError(f"must be 0 or more seconds, not {text}")
    return value


def count(text: str) -> int:
    if (value := int(text)) < 1:
        raise ArgumentTypeError(f"must be at least 1, not {text}")
    return value
