"""What each C program is made to do while its calls and its writes are recorded."""

import os
from collections.abc import Callable
from pathlib import Path

from benchmarks.inputs.c_programs import CURL, DRIVERS, GIT, LUA, NGINX, SQLITE, Program
from benchmarks.workloads import curl, nginx
from benchmarks.workspace import run_tool

Workload = Callable[[Path, Path], object]
"""Runs an executable, with an empty folder for its files."""


def workload(program: Program) -> Workload:
    return {LUA: _lua, SQLITE: _sqlite, NGINX: nginx.run, CURL: curl.run, GIT: _git}.get(program, _driver)


def _driver(executable: Path, folder: Path) -> None:
    """Our drivers for cJSON and zlib hold their workloads."""
    run_tool(executable, folder=folder)


def _lua(executable: Path, folder: Path) -> None:
    run_tool(executable, DRIVERS / "workload.lua", folder=folder)


def _sqlite(executable: Path, folder: Path) -> None:
    run_tool(executable, "workload.db", (DRIVERS / "workload.sql").read_text(), folder=folder)


def _git(executable: Path, folder: Path) -> None:
    # A variable such as GIT_DIR would turn these commands on the user's own repository.
    run_tool("env", "-i", f"PATH={os.defpath}", "sh", DRIVERS / "workload.git.sh", executable, folder=folder)
