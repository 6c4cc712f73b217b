"""What a forked child needs to go on using its parent's devices."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cached_property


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


def _unlock_cached_properties() -> None:
    """Before Python 3.12 a `cached_property` has a lock, which stays held if another thread had it at the fork."""
    modules = [module for name, module in sys.modules.items() if name.startswith("headrace.") and module]
    for kind in [each for module in modules for each in vars(module).values() if isinstance(each, type)]:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12):
    after_fork(_unlock_cached_properties)
