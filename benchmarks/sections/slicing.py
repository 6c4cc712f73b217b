"""Slices of Lua and SQLite, beside the time that SVF needs for the call graph alone."""

import json
import sys
from collections.abc import Iterator

from benchmarks.c_commands import run_command
from benchmarks.inputs.c_programs import LUA, SQLITE, Program, bitcode, sources
from benchmarks.printing import Target, at_least, print_table, print_targets, under
from benchmarks.svf import run_svf
from benchmarks.timing import ROUNDS, Process
from benchmarks.workspace import BenchmarkError

CRITERIA = {
    LUA: ("lgc.c", "setpause (global_State *g) {", "luaE_setdebt(g, debt);"),
    SQLITE: ("sqlite3.c", "static int sqlite3Step(Vdbe *p){", "rc = sqlite3VdbeExec(p);"),
}
"""A file, a function's heading, and a statement of that function. Both lie in the core, where slices are largest."""
SPEEDUP_GOAL = 4
MEGABYTES_GOAL = 2000


def run() -> None:
    results = [(program, *measured) for program in CRITERIA for measured in _slices(program)]
    print_table(
        f"Slices: whole process, best of {ROUNDS}, from unoptimised bitcode, with only kernels cached\n"
        "SVF: one run, for the call graph alone",
        ("program", "slice", "at", "lines", "process s", "peak MB", "SVF s", "SVF MB"),
        [
            (
                *(program.title, direction, _criterion(program), len(json.loads(process.output)["lines"])),
                *(process.seconds, process.peak_megabytes, run_svf(program).seconds, run_svf(program).peak_megabytes),
            )
            for program, direction, process in results
        ],
    )
    print_targets([target for result in results for target in _targets(*result)])


def _slices(program: Program) -> Iterator[tuple[str, Process]]:
    print(f"slicing {program.name}", file=sys.stderr)
    command = ("slice", bitcode(program), "--at", _criterion(program))
    yield "backward", run_command(*command)
    yield "forward", run_command(*command, "--forward")


def _criterion(program: Program) -> str:
    file, heading, statement = CRITERIA[program]
    before, _, body = (sources(program) / file).read_text(encoding="utf-8").partition(heading)
    if statement not in body:
        raise BenchmarkError(f"{file} has no `{statement}` after `{heading}`")
    line = 1 + before.count("\n") + body.partition(statement)[0].count("\n")
    return f"{file}:{line}"


def _targets(program: Program, direction: str, process: Process) -> Iterator[Target]:
    subject = f"{program.name}, {direction}"
    yield at_least(f"{subject}: against SVF", run_svf(program).seconds / process.seconds, SPEEDUP_GOAL, "x")
    yield under(f"{subject}: peak memory", process.peak_megabytes, MEGABYTES_GOAL, " MB")
