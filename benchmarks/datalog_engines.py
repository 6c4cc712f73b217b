"""The Datalog engines under comparison, each run as a whole process on a folder of facts."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.c_commands import run_command
from benchmarks.rule_files import with_outputs
from benchmarks.timing import measure
from benchmarks.workspace import REPOSITORY, WORKSPACE, BenchmarkError, run_tool
from headrace import relations
from headrace.ops.arrays import Integers

PEERS = ("ascent", "ascent_par", "datafrog")


@dataclass(frozen=True)
class Digest:
    size: int
    checksum: int


@dataclass(frozen=True)
class Run:
    engine: str
    load: float
    solve: float
    process: float
    peak_megabytes: int
    results: dict[str, Digest]


def run_headrace(rules: Path, facts: Path) -> Run:
    """The timed runs only count tuples, so the checksums come from one more."""
    process = run_command("query", rules, "--facts", facts, "--device", "cpu")
    report = json.loads(process.output)
    inputs = {path.stem: np.loadtxt(path, np.int32, ndmin=2) for path in facts.glob("*.facts")}
    outputs = relations.solve(with_outputs(rules), inputs, device="cpu")
    if report["sizes"] != {name: len(rows) for name, rows in outputs.items()}:
        raise BenchmarkError(f"headrace query and relations.solve disagree on {facts.name}")
    seconds, results = report["stats"]["seconds"], {name: _digest(rows) for name, rows in outputs.items()}
    return Run("Headrace", seconds["load"], seconds["solve"], process.seconds, process.peak_megabytes, results)


def run_peer(engine: str, workload: str, facts: Path) -> Run:
    process = measure(_peers_program(), engine, workload, facts)
    report = json.loads(process.output)
    seconds, results = report["seconds"], {name: Digest(*digest) for name, digest in report["results"].items()}
    whole = process.seconds - seconds["checksum"]
    return Run(engine, seconds["load"], seconds["solve"], whole, process.peak_megabytes, results)


def _digest(rows: Integers) -> Digest:
    """The checksum is the one in `datalog/src/report.rs`: a sum of the rows' hashes, so their order is free."""
    hashes = np.ones(len(rows), np.uint64)
    for column in rows.T:
        hashes += column.astype(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return Digest(len(rows), int(hashes.sum()))


@cache
def _peers_program() -> Path:
    target = WORKSPACE / "datalog"
    run_tool("cargo", "build", "--release", "--target-dir", target, folder=REPOSITORY / "benchmarks" / "datalog")
    return target / "release" / "datalog-peers"
