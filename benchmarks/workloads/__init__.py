"""What each program is made to do while its calls and its writes are recorded."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.inputs.c_programs import CURL, DRIVERS, GIT, LUA, NGINX, SQLITE, Program
from benchmarks.inputs.projects import OXIPNG, Project
from benchmarks.workloads import curl, nginx, pngs
from benchmarks.workspace import run_tool

Workload = Callable[[Path, Path], object]
"""Runs an executable, with an empty folder for its files."""


def workload(program: Program) -> Workload:
    git = partial(_script, GIT.name)
    return {LUA: _lua, SQLITE: _sqlite, NGINX: nginx.run, CURL: curl.run, GIT: git}.get(program, _driver)


def project_workload(project: Project) -> Workload:
    def run(executable: Path, folder: Path) -> None:
        if project is OXIPNG:
            pngs.write_images(folder)
        _script(project.name, executable, folder)

    return run


def _driver(executable: Path, folder: Path) -> None:
    """Our drivers for cJSON and zlib hold their workloads."""
    run_tool(executable, folder=folder)


def _lua(executable: Path, folder: Path) -> None:
    run_tool(executable, DRIVERS / "workload.lua", folder=folder)


def _sqlite(executable: Path, folder: Path) -> None:
    run_tool(executable, "workload.db", (DRIVERS / "workload.sql").read_text(), folder=folder)


def _script(name: str, executable: Path, folder: Path) -> None:
    # A variable such as GIT_DIR would turn these commands on the user's own repository.
    run_tool("env", "-i", f"PATH={os.defpath}", "sh", DRIVERS / f"workload.{name}.sh", executable, folder=folder)
