# SPDX-License-Identifier: GPL-2.0-or-later
"""The main thread's waits, which must not sleep through a signal."""

import math
import threading
import time
from collections.abc import Callable

# Python misses a signal that comes just as it goes to sleep, until it wakes.
LONGEST_SLEEP = 0.5


def wait_for(changed: threading.Condition, condition: Callable[[], object],
             timeout: float | None) -> bool:
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    with changed:
        while not condition():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            changed.wait(min(left, LONGEST_SLEEP))
    return True
