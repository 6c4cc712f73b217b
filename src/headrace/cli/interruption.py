"""Ends the process promptly on Ctrl-C, SIGTERM or SIGHUP, whatever it is doing.

Python raises `KeyboardInterrupt` only between its own instructions, so not while the main thread is inside LLVM, NumPy
or a GPU driver. A thread that the signal wakes covers those.
"""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import NoReturn

_SECONDS_TO_NOTICE = 0.3
_SECONDS_TO_CLEAN_UP = 10
"""Deleting the facts of a large crate takes seconds."""
_SIGNAL_STATUS_BASE = 128


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    # Windows wakes nobody through a pipe.
    if sys.platform == "win32":
        yield
        return
    # A shell starts background jobs with Ctrl-C ignored, and `nohup` does so for SIGHUP.
    endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    signals = [each for each in endings if signal.getsignal(each) is not signal.SIG_IGN]
    received: list[int] = []

    def interrupt(number: int, frame: object) -> NoReturn:
        received.append(number)
        raise KeyboardInterrupt

    def on_lost_exception(lost: "sys.UnraisableHookArgs") -> None:
        if received and lost.exc_type is KeyboardInterrupt:
            _exit(received[0])
        sys.__unraisablehook__(lost)

    listener, bell = os.pipe()
    os.set_blocking(bell, False)
    signal.set_wakeup_fd(bell, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(listener, signals, received), daemon=True).start()
    sys.unraisablehook = on_lost_exception
    for each in signals:
        signal.signal(each, interrupt)
    try:
        yield
    finally:
        if received:
            _exit(received[0])
        # What is left is Python's own shutdown, where an exception would be printed.
        for each in signals:
            signal.signal(each, lambda number, frame: os._exit(_SIGNAL_STATUS_BASE + number))


def _watch(listener: int, signals: Container[int], received: list[int]) -> None:
    while (number := os.read(listener, 1)[0]) not in signals:
        pass
    time.sleep(_SECONDS_TO_NOTICE)
    if received:
        time.sleep(_SECONDS_TO_CLEAN_UP)
    _exit(number)


def _exit(signal_number: int) -> NoReturn:
    """Unlike `sys.exit`, this waits for no thread. The exit functions delete scratch folders and restore the cursor."""
    try:
        atexit._run_exitfuncs()
    finally:
        os._exit(_SIGNAL_STATUS_BASE + signal_number)
