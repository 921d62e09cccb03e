"""Waiting for a condition, which is the only way in which the tests synchronise."""

import inspect
import os
import time
from typing import Callable, TypeVar

T = TypeVar("T")

# Only a failing test waits this long. Lower it while debugging.
DEADLINE_SECONDS = float(os.environ.get("GIVEWAY_TEST_DEADLINE", "90"))


def wait_for(condition: Callable[[], T], what: str = "") -> T:
    """Returns the condition's first true value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise AssertionError(f"waited {DEADLINE_SECONDS:g} s in vain for: {what}")
        time.sleep(0.05)
    return value
