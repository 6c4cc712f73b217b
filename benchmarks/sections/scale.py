"""Ten times the usual input, to show what grows faster than the job."""

import json
from pathlib import Path

from benchmarks.c_commands import run_command
from benchmarks.inputs.c_programs import SQLITE, bitcode
from benchmarks.inputs.copies import copied_facts, copied_program
from benchmarks.inputs.crates import CRATES, crate_facts
from benchmarks.printing import print_table
from benchmarks.timing import ROUNDS

COPIES = 10
SLICE_AT = "sqlite3.c:110158"


def run() -> None:
    syn, programs = CRATES[0], (bitcode(SQLITE), copied_program(SQLITE, COPIES))
    rows = [
        _compare(syn.name, (crate_facts(syn), copied_facts(syn, COPIES)), "borrowck"),
        _compare(SQLITE.title, programs, "callgraph"),
        _compare(SQLITE.title, programs, "slice", "--at", SLICE_AT),
        _compare(SQLITE.title, programs, "taint"),
    ]
    print_table(
        f"One copy and {COPIES}, which in C are linked into one program; whole processes, best of {ROUNDS}",
        ("command", "input", "functions", "seconds", "peak MB", "functions", "seconds", "peak MB", "growth"),
        rows,
    )


def _compare(name: str, inputs: tuple[Path, Path], command: str, *options: str) -> tuple[object, ...]:
    one, many = (run_command(command, path, *options, statuses=(0, 1)) for path in inputs)
    figures = [
        (json.loads(each.output)["stats"]["functions"], each.seconds, each.peak_megabytes) for each in (one, many)
    ]
    return command, name, *figures[0], *figures[1], f"{many.seconds / one.seconds:.1f}x"
