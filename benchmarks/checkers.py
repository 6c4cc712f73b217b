"""The borrow checkers under comparison, each run as a whole process on a folder of facts."""

import compileall
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.timing import measure
from benchmarks.workspace import REPOSITORY, WORKSPACE, run_tool


@dataclass(frozen=True)
class Run:
    bodies: int
    findings: int
    load: float
    solve: float
    process: float
    peak_megabytes: int


def run_headrace(facts: Path, cache_folder: str) -> Run:
    _compile_bytecode()
    command = (sys.executable, "-m", "headrace", "borrowck", facts, "--format", "json")
    process = measure(*command, variables={"HEADRACE_CACHE_DIR": cache_folder}, statuses=(0, 1))
    report = json.loads(process.output)
    bodies, seconds = report["stats"]["functions"], report["stats"]["seconds"]
    return Run(
        bodies, len(report["findings"]), seconds["load"], seconds["solve"], process.seconds, process.peak_megabytes
    )


def run_polonius(facts: Path) -> Run:
    process = measure(_polonius_driver(), facts)
    report = json.loads(process.output)
    findings, seconds = sum(report["errors"].values()), report["seconds"]
    return Run(report["bodies"], findings, seconds["load"], seconds["solve"], process.seconds, process.peak_megabytes)


def polonius_loan_errors(facts: Path) -> set[tuple[str, ...]]:
    """(body, loan, point)."""
    rows = run_tool(_polonius_driver(), "--loan-errors", facts).splitlines()
    return {tuple(cell.strip('"') for cell in row.split("\t")) for row in rows}


def best(runs: Sequence[Run]) -> Run:
    """The least of each time, since noise only adds to it, and the most of the findings and of the memory."""
    return Run(
        bodies=runs[0].bodies,
        findings=max(run.findings for run in runs),
        load=min(run.load for run in runs),
        solve=min(run.solve for run in runs),
        process=min(run.process for run in runs),
        peak_megabytes=max(run.peak_megabytes for run in runs),
    )


@cache
def _compile_bytecode() -> None:
    """pip does this when it installs a wheel, but not for a checkout."""
    compileall.compile_dir(REPOSITORY / "src", quiet=1)


@cache
def _polonius_driver() -> Path:
    target = WORKSPACE / "polonius"
    run_tool("cargo", "build", "--release", "--target-dir", target, folder=REPOSITORY / "benchmarks" / "polonius")
    return target / "release" / "polonius-driver"
