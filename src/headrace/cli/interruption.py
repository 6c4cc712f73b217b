"""Ends the process promptly on Ctrl-C, whatever it is doing.

Python raises `KeyboardInterrupt` only between its own instructions, so not while the main thread is inside LLVM, NumPy
or a GPU driver. A thread that the signal wakes covers those.
"""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from headrace.cli.streams import Status

_SECONDS_TO_NOTICE = 0.3
_SECONDS_TO_CLEAN_UP = 10
"""Deleting the facts of a large crate takes seconds."""


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    # A shell starts background jobs with the signal ignored, and Windows wakes nobody through a pipe.
    if sys.platform == "win32" or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    is_unwinding = threading.Event()

    def interrupt(number: int, frame: object) -> NoReturn:
        is_unwinding.set()
        raise KeyboardInterrupt

    def on_lost_exception(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            _exit()
        sys.__unraisablehook__(lost)

    listener, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(listener, is_unwinding), daemon=True).start()
    sys.unraisablehook = on_lost_exception
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if is_unwinding.is_set():
            _exit()
        # What is left is Python's own shutdown, where an exception would be printed.
        signal.signal(signal.SIGINT, lambda number, frame: os._exit(Status.INTERRUPTED))


def _watch(listener: int, is_unwinding: threading.Event) -> None:
    while signal.SIGINT not in os.read(listener, 64):
        pass
    if is_unwinding.wait(_SECONDS_TO_NOTICE):
        time.sleep(_SECONDS_TO_CLEAN_UP)
    _exit()


def _exit() -> NoReturn:
    """Unlike `sys.exit`, this waits for no thread. The exit functions delete scratch folders and restore the cursor."""
    try:
        atexit._run_exitfuncs()
    finally:
        os._exit(Status.INTERRUPTED)
