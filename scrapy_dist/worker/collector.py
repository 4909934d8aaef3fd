"""Keeps the garbage collector from going over every module and class again and again."""

import gc

_ours = False


def freeze() -> None:
    global _ours
    if not gc.get_freeze_count():
        gc.freeze()
        _ours = True


def thaw() -> None:
    global _ours
    if _ours:
        gc.unfreeze()
        _ours = False
