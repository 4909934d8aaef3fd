"""Tunes the garbage collector for the length of a crawl, unless the program has done so itself.

By default it goes over every module and class again and again, and looks at a page's objects while
most are still in use. That costs about a tenth of a fast crawl's rate.
"""

import gc

_DEFAULT_THRESHOLDS = (700, 2000)  # Before Python 3.13, and since.
_THRESHOLD = 5000

_before: tuple[int, ...] | None = None


def freeze() -> None:
    global _before
    if not gc.get_freeze_count() and gc.get_threshold()[0] in _DEFAULT_THRESHOLDS:
        _before = gc.get_threshold()
        gc.freeze()
        gc.set_threshold(_THRESHOLD, *_before[1:])


def thaw() -> None:
    global _before
    if _before:
        gc.unfreeze()
        gc.set_threshold(*_before)
        _before = None
