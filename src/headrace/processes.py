"""Waits for the processes that we started, and ends one with all that it started in turn."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

POLL_SECONDS = 0.1
Result = TypeVar("Result")


def as_completed(futures: Collection[Future[Result]]) -> Iterator[Future[Result]]:
    """A signal that comes just before a wait does not end it. So each wait is short, and Ctrl-C is seen after it."""
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        with suppress(Empty):
            yield finished.get(timeout=POLL_SECONDS)
            left -= 1


@contextmanager
def signals_deferred() -> Iterator[None]:
    """A handler that raised while a process was being started would leave it running, with its id lost."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.valid_signals() if is_main and callable(signal.getsignal(number))]
    received: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)


def kill_tree(pid: int) -> None:
    """A group of their own would be simpler to end, but then the signals to ours would miss these processes."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
        else:
            # Once it is stopped, it starts no child that the list would lack.
            os.kill(pid, signal.SIGSTOP)
            try:
                for child in _children(pid):
                    kill_tree(child)
            finally:
                os.kill(pid, signal.SIGKILL)


def _children(pid: int) -> list[int]:
    if sys.platform != "linux":
        return list(map(int, subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()))
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            # After the command's name, in brackets, come the state and the parent.
            if Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[1:2] == [b"%d" % pid]:
                children.append(int(name))
    return children
