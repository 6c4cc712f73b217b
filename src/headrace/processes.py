"""Ends a process that we started, with all that it started in turn."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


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
