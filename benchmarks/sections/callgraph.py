"""Headrace beside SVF and signature matching on the calls that C programs make through pointers."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, median

from benchmarks.c_commands import run_call_graph, run_command
from benchmarks.indirect_calls import Call, Resolution, missed_calls, read_call_graph
from benchmarks.inputs.c_programs import CJSON, LUA, PROGRAMS, Program, bitcode, cmake_database, sources
from benchmarks.inputs.observed_calls import observed_calls
from benchmarks.printing import Target, at_least, at_most, print_table, print_targets
from benchmarks.sections import heap
from benchmarks.signatures import match_signatures
from benchmarks.svf import OPTIONS, PYSVF_VERSION, run_svf
from benchmarks.timing import ROUNDS

LUA_MEAN_TARGETS_GOAL = 33.5
LUA_SPEEDUP_GOAL = 3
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
    cmake_target = _run_cmake_project()
    print_targets([*(target for result in results for target in _targets(result)), cmake_target])


def _compare(program: Program) -> Comparison:
    code, observed = bitcode(program), observed_calls(program)
    print(f"measuring {program.name}", file=sys.stderr)
    ours = read_call_graph(run_call_graph(code))
    return Comparison(program, observed, ours, run_svf(program), match_signatures(code))


def _figures(resolution: Resolution, observed: list[Call]) -> tuple[object, ...]:
    counts, missed = resolution.target_counts, missed_calls(resolution.sites, observed)
    averages = f"{fmean(counts):.1f}", f"{median(counts):g}"
    costs = resolution.seconds or "-", resolution.peak_megabytes or "-"
    return len(counts), *averages, counts.count(0), len(observed), len(missed), *costs


def _run_cmake_project() -> Target:
    """cJSON's test runner calls each test through a pointer, so the source says what the call graph must hold."""
    main = sources(CJSON) / CMAKE_MAIN
    resolution = read_call_graph(run_command("callgraph", cmake_database(CJSON), "--main", main))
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
    if program not in heap.PROGRAMS:
        yield at_most(f"{name}: observed calls missed", len(missed_calls(ours.sites, result.observed)), 0)
    if program is LUA:
        yield at_most(f"{name}: mean targets per site", fmean(ours.target_counts), LUA_MEAN_TARGETS_GOAL)
        yield at_least(f"{name}: whole process, against SVF", result.svf.seconds / ours.seconds, LUA_SPEEDUP_GOAL, "x")
