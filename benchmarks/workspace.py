"""The git-ignored folder that holds what the benchmarks download and build, and the tools that fill it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
WORKSPACE = REPOSITORY / ".bench"


class BenchmarkError(Exception):
    """A section could not be measured."""


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """The workspace folder `name`, which `fill` writes once. Delete the folder to have it made again."""
    folder = WORKSPACE / name
    if not folder.exists():
        print(f"preparing {folder.relative_to(REPOSITORY)}", file=sys.stderr)
        # The rename comes last, so an interrupted step is never taken for a finished one.
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        fill(partial)
        partial.rename(folder)
    return folder


def run_tool(*command: str | Path, folder: Path = REPOSITORY, variables: dict[str, str] | None = None) -> str:
    """The standard output of a command that must succeed."""
    if shutil.which(command[0]) is None:
        raise BenchmarkError(f"{command[0]} is not installed")
    done = subprocess.run(command, cwd=folder, env=os.environ | (variables or {}), capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"{' '.join(map(str, command))} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout
