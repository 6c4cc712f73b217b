"""What a user waits for: `borrowck` from source, rustc's time included, beside rustc alone."""

import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.inputs.releases import FEATURES, releases
from benchmarks.inputs.rustc import rustc_version
from benchmarks.printing import Target, at_most, print_targets, start_table
from benchmarks.workspace import BenchmarkError, run_tool

EDITS = {"syn": ("src/ident.rs", "fn xid_ok("), "tokio": ("src/sync/notify.rs", "fn notify_one(")}
"""The file and the function that get one more line."""
EDIT_COUNT = 5
EDIT_RATIO_GOAL = 2
PRINTLN_COUNT = 600
PRINTLN_RATIO_GOAL = 10
BORROWCK = sys.executable, "-m", "headrace", "borrowck"


def run() -> None:
    print_row = start_table(
        f"From source, with rustc {rustc_version()}: seconds of whole processes; median of {EDIT_COUNT} edits",
        {"input": 28, "rustc": 7, "Headrace": 8, "ratio": 6},
    )

    def compared(subject: str, peer: float, ours: float, goal: float | None = None) -> list[Target]:
        print_row(subject, peer, ours, f"{ours / peer:.1f}x")
        return [at_most(subject, ours / peer, goal, "x")] if goal else []

    targets = []
    with TemporaryDirectory() as scratch:
        workspace = shutil.copytree(releases(), Path(scratch, "releases"))
        variables = {"HEADRACE_CACHE_DIR": str(Path(scratch, "cache")), "CARGO_INCREMENTAL": "1"}

        def seconds(*command: str | Path, folder: Path = workspace) -> float:
            start = time.perf_counter()
            run_tool(*command, folder=folder, variables=variables)
            return time.perf_counter() - start

        targets += compared(f"{PRINTLN_COUNT} `println!`s", *_printlns(Path(scratch), seconds), PRINTLN_RATIO_GOAL)
        for name, (file, function) in EDITS.items():
            options = f"--features={FEATURES[name]}", "--lib"
            rounds = []
            for _ in range(1 + EDIT_COUNT):
                peer = seconds("cargo", "check", *options, folder=workspace / name)
                rounds.append((peer, seconds(*BORROWCK, name, *options)))
                _add_line(workspace / name / file, function)
            compared(f"{name}, first run", *rounds[0])
            targets += compared(f"{name}, after an edit", *map(median, zip(*rounds[1:], strict=True)), EDIT_RATIO_GOAL)
    print_targets(targets)


def _printlns(folder: Path, seconds: Callable[..., float]) -> tuple[float, float]:
    lines = "".join(f'    println!("{line}: {{}} {{}}", count, name);\n' for line in range(PRINTLN_COUNT))
    (source := folder / "report.rs").write_text(f"pub fn report(count: u32, name: &str) {{\n{lines}}}\n")
    rustc = "rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata", source
    # The first round compiles the kernels.
    peer, ours = zip(*((seconds(*rustc), seconds(*BORROWCK, source)) for _ in range(3)), strict=True)
    return min(peer), min(ours)


def _add_line(file: Path, function: str) -> None:
    before, found, rest = file.read_text().partition(function)
    if not found:
        raise BenchmarkError(f"{file} no longer has `{function}`")
    file.write_text(before + found + rest.replace("{\n", "{\n    let _edited = 1;\n", 1))
