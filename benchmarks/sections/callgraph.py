"""Headrace beside SVF and signature matching on the calls that C programs make through pointers."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from benchmarks.c_commands import run_command
from benchmarks.indirect_calls import Call, Resolution, Site, missed_calls
from benchmarks.inputs.c_programs import CJSON, LUA, PROGRAMS, SQLITE, Program, bitcode, cmake_database, sources
from benchmarks.inputs.observed_calls import observed_calls
from benchmarks.printing import Target, at_least, print_table, print_targets, under
from benchmarks.signatures import match_signatures
from benchmarks.svf import OPTIONS, PYSVF_VERSION, run_svf
from benchmarks.timing import ROUNDS

MEAN_TARGETS_GOALS = {LUA: 33.5, SQLITE: 25}
SPEEDUP_GOALS = {LUA: 3, SQLITE: 50}
MEGABYTES_GOAL = 1000
CMAKE_MAIN = "tests/misc_tests.c"
_HEADINGS = ("sites", "mean", "median", "empty", "observed", "missed", "process s", "peak MB")


@dataclass(frozen=True)
class Comparison:
    program: Program
    observed: list[Call]
    headrace: Resolution
    svf: Resolution
    signatures: Resolution


def run() -> None:
    results = [_compare(program) for program in PROGRAMS]
    print_table(
        "Call graphs: targets per indirect site, and the pairs of site and callee observed by running the program\n"
        f"Headrace: best of {ROUNDS}, from unoptimised bitcode, with only kernels cached\n"
        f"SVF: one run, after mem2reg, of pysvf {PYSVF_VERSION}'s wpa {' '.join(OPTIONS)}",
        ("program", "analysis", *_HEADINGS),
        [
            (result.program.title, analysis, *_figures(resolution, result.observed))
            for result in results
            for analysis, resolution in (
                ("Headrace", result.headrace),
                ("SVF", result.svf),
                ("signatures", result.signatures),
            )
        ],
    )
    if missed := [row for result in results for row in _missed_rows(result)]:
        print_table("Observed calls that Headrace missed", ("site", "caller", "callee"), missed)
    cmake_target = _run_cmake_project()
    print_targets([*(target for result in results for target in _targets(result)), cmake_target])


def _compare(program: Program) -> Comparison:
    code, observed = bitcode(program), observed_calls(program)
    print(f"measuring {program.name}", file=sys.stderr)
    return Comparison(program, observed, _run_headrace(code), run_svf(program), match_signatures(code))


def _run_headrace(*arguments: str | Path) -> Resolution:
    process = run_command("callgraph", *arguments)
    sites = [
        Site(Path(call["file"]).name, call["line"], call["column"], tuple(call["callees"]))
        for call in json.loads(process.output)["calls"]
        if call["indirect"] and call["via"] is None
    ]
    return Resolution(sites, process.seconds, process.peak_megabytes)


def _figures(resolution: Resolution, observed: list[Call]) -> tuple[object, ...]:
    counts, missed = _target_counts(resolution), missed_calls(resolution.sites, observed)
    averages = f"{fmean(counts):.1f}", f"{median(counts):g}"
    costs = resolution.seconds or "-", resolution.peak_megabytes or "-"
    return len(counts), *averages, counts.count(0), len(observed), len(missed), *costs


def _target_counts(resolution: Resolution) -> list[int]:
    return [len(site.targets) for site in resolution.sites]


def _missed_rows(result: Comparison) -> Iterator[tuple[str, str, str]]:
    for call in missed_calls(result.headrace.sites, result.observed):
        yield f"{call.file}:{call.line}:{call.column}", call.caller, call.callee


def _run_cmake_project() -> Target:
    """cJSON's test runner calls each test through a pointer, so the source says what the call graph must hold."""
    main = sources(CJSON) / CMAKE_MAIN
    resolution = _run_headrace(cmake_database(CJSON), "--main", main)
    tests = set(re.findall(r"RUN_TEST\((\w+)\)", main.read_text()))
    found = tests & {target for site in resolution.sites if site.file == "unity.c" for target in site.targets}
    print_table(
        f"{CJSON.title}'s own CMake project, from compile_commands.json with --main {CMAKE_MAIN}, compiling included",
        ("analysis", "sites", "tests", "called by the runner", "process s", "peak MB"),
        [("Headrace", len(resolution.sites), len(tests), len(found), resolution.seconds, resolution.peak_megabytes)],
    )
    return Target("cjson: CMake tests called by the runner", str(len(found)), str(len(tests)), found == tests)


def _targets(result: Comparison) -> Iterator[Target]:
    program, name, ours = result.program, result.program.name, result.headrace
    # A mean is comparable only if it is taken over every site. Promoting locals makes one of SQLite's direct.
    sites = len(result.svf.sites)
    yield Target(f"{name}: indirect sites", str(len(ours.sites)), f">= {sites}", len(ours.sites) >= sites)
    missed = len(missed_calls(ours.sites, result.observed))
    yield Target(f"{name}: observed calls missed", str(missed), "0", missed == 0)
    if goal := MEAN_TARGETS_GOALS.get(program):
        mean = fmean(_target_counts(ours))
        yield Target(f"{name}: mean targets per site", f"{mean:.2f}", f"<= {goal}", mean <= goal)
    if goal := SPEEDUP_GOALS.get(program):
        yield at_least(f"{name}: whole process, against SVF", result.svf.seconds / ours.seconds, goal, "x")
    if program is SQLITE:
        yield under(f"{name}: peak memory", ours.peak_megabytes, MEGABYTES_GOAL, " MB")
