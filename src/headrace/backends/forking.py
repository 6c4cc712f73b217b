"""What a forked child needs to go on using its parent's devices."""

import os
import sys
import threading
from collections.abc import Callable


def fork_safe_lock() -> "threading.Lock":
    """A lock that `fork` waits for, since the thread that holds it would not exist in the child."""
    lock = threading.Lock()
    if sys.platform != "win32":
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock


def after_fork(action: Callable[[], None]) -> None:
    """Runs the action in every forked child."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)
