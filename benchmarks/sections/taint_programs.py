"""Taint in published programs: faults that are planted in them, their own findings, and the cost."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.c_commands import run_call_graph, run_command, run_once
from benchmarks.inputs.c_programs import CURL, GIT, LUA, NGINX, SQLITE, bitcode
from benchmarks.inputs.taint_plants import PLANTED
from benchmarks.printing import Target, at_most, print_table, under
from benchmarks.timing import ROUNDS, Process
from headrace.checks.taint.findings import Severity

TIMES_THE_CALL_GRAPH = 3
MEGABYTES_GOAL = 1500
CROWD = 2000
"""How many sources, and how many sinks, the program has in which each source reaches each sink."""
CROWD_MEGABYTES_GOAL = 500
LUA_SINKS = ("fopen", "dlopen")
_FINDINGS_OR_NONE = (0, 1)


def run_programs() -> list[Target]:
    with TemporaryDirectory() as kernels:
        return [*_run_planted(Path(kernels)), *_run_unmodified(), *_run_crowd(Path(kernels))]


def _findings(process: Process) -> list[dict[str, Any]]:
    return json.loads(process.output)["findings"]


def _run_planted(kernels: Path) -> list[Target]:
    rows, targets = [], []
    for program in PLANTED:
        print(f"following input in {program.name}", file=sys.stderr)
        findings = _findings(run_once(kernels, "taint", program.bitcode(), statuses=_FINDINGS_OR_NONE))
        faults, _, from_socket, _, flagged = counts = program.plants().counts(findings)
        rows.append((program.original.title, *counts))
        targets += [
            Target(f"{program.name}: found from the socket", str(from_socket), str(faults), from_socket == faults),
            at_most(f"{program.name}: twins flagged", flagged, 0),
        ]
    print_table(
        "Planted faults, with default options\nfrom the socket: the path starts at the call that reads the data",
        ("program", "faults", "found", "from the socket", "twins", "flagged"),
        rows,
    )
    return targets


def _run_unmodified() -> list[Target]:
    rows, targets = [], []
    for program in (LUA, SQLITE, NGINX, CURL, GIT):
        print(f"following input in {program.name}", file=sys.stderr)
        taint = run_command("taint", bitcode(program), "--min-severity", "note", statuses=_FINDINGS_OR_NONE)
        graph, severities = run_call_graph(bitcode(program)), Counter(each["severity"] for each in _findings(taint))
        costs = taint.seconds, taint.peak_megabytes, graph.seconds, graph.peak_megabytes
        rows.append((program.title, *(severities[each] for each in Severity), *costs))
        targets += [
            at_most(
                f"{program.name}: against the call graph", taint.seconds / graph.seconds, TIMES_THE_CALL_GRAPH, "x"
            ),
            under(f"{program.name}: peak memory", taint.peak_megabytes, MEGABYTES_GOAL, " MB"),
            *(_lua_targets(taint) if program is LUA else ()),
        ]
    print_table(
        f"Taint: whole process, best of {ROUNDS}, from unoptimised bitcode, with only kernels cached",
        ("program", *(f"{each}s" for each in Severity), "taint s", "peak MB", "call graph s", "peak MB"),
        rows,
    )
    return targets


def _lua_targets(taint: Process) -> Iterator[Target]:
    reached = {
        finding["sink"]
        for finding in _findings(taint)
        if any("`getenv`" in source["message"] for source in finding["sources"])
    }
    for sink in LUA_SINKS:
        yield Target(f"lua: the environment reaches {sink}", "yes" if sink in reached else "no", "yes", sink in reached)


def _crowded_program() -> str:
    readers = (f"void get{each}(void) {{ recv({each}, line, sizeof line, 0); }}\n" for each in range(CROWD))
    users = (f"void run{each}(void) {{ system(line); }}\n" for each in range(CROWD))
    calls = (f"{name}{each}();\n" for name in ("get", "run") for each in range(CROWD))
    top = "#include <stdlib.h>\n#include <sys/socket.h>\nchar line[64];\n"
    return "".join([top, *readers, *users, "int main(void) {\n", *calls, "}\n"])


def _run_crowd(kernels: Path) -> list[Target]:
    with TemporaryDirectory() as scratch:
        (file := Path(scratch) / "crowd.c").write_text(_crowded_program(), encoding="utf-8")
        process = run_once(kernels, "taint", file, statuses=_FINDINGS_OR_NONE)
    found = len(_findings(process))
    print_table(
        "Each source reaches each sink: one run, compiling and the JSON included",
        ("sources", "sinks", "findings", "process s", "peak MB"),
        [(CROWD, CROWD, found, process.seconds, process.peak_megabytes)],
    )
    subject = f"{CROWD:,} sources and sinks"
    return [
        Target(f"{subject}: findings", f"{found:,}", f"{CROWD:,}", found == CROWD),
        under(f"{subject}: peak memory", process.peak_megabytes, CROWD_MEGABYTES_GOAL, " MB"),
    ]
