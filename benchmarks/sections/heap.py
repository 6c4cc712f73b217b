"""The memory model on real programs: what it misses of what they really do, how much else it says, and its cost."""

import json
import random
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean, median, quantiles

from benchmarks.c_commands import run_call_graph
from benchmarks.indirect_calls import missed_calls, read_call_graph
from benchmarks.inputs.c_programs import CURL, GIT, LUA, NGINX, SQLITE, bitcode
from benchmarks.inputs.observed_calls import observed_calls
from benchmarks.inputs.observed_writers import observed_writers
from benchmarks.listing import SourceLine, listing
from benchmarks.printing import Target, at_least, at_most, print_table, print_targets, under
from benchmarks.solve_time import solve_time
from benchmarks.svf import run_svf
from benchmarks.timing import ROUNDS
from headrace import c

PROGRAMS = (LUA, SQLITE, NGINX, CURL, GIT)
MEDIAN_WRITERS_GOALS = {LUA: 40, SQLITE: 20, NGINX: 20}
MEAN_TARGETS_GOALS = {SQLITE: 6, NGINX: 12}
THIN_PERCENT_GOALS = {SQLITE: 10, NGINX: 5}
MEGABYTES_GOALS = {SQLITE: 300, GIT: 467}
GIT_SECONDS_GOAL = 9.5
GROWTH_GOAL = 1.5
"""What still counts as linear: an instruction of git may cost this many times one of SQLite."""
SVF_SPEEDUP_GOAL = 100
DEVICE_PERCENT_GOALS = {SQLITE: 50, GIT: 50}
THIN_SLICES = 50
MISSES_SHOWN = 8


def run() -> None:
    parts = _writers, _calls, _thin_slices, _costs, _kernels, _against_svf
    print_targets([target for part in parts for target in part()])


def _writers() -> list[Target]:
    rows, misses, targets = [], [], []
    for program, goal in MEDIAN_WRITERS_GOALS.items():
        observed, loaded = observed_writers(program), c.load(bitcode(program))
        print(f"finding writers in {program.name}", file=sys.stderr)
        counts, missed = [], []
        for reader, writers in observed.items():
            found = loaded.writers(*reader)
            counts.append(len(found))
            missed += [(program.name, reader, writer) for writer in _absent(writers, found)]
        seen = list(map(len, observed.values()))
        rows.append((program.title, len(seen), sum(seen), len(missed), f"{median(seen):g}", *_spread(counts, ",.0f")))
        misses += missed[:MISSES_SHOWN]
        targets.append(at_most(f"{program.name}: observed writers missed", len(missed), 0))
        targets.append(at_most(f"{program.name}: median writer lines", median(counts), goal))
    print_table(
        "Writers: the lines that may have stored what a line loads, for each line that a real run saw loading",
        ("program", "reading lines", "observed pairs", "missed", "observed median", "median", "90th percentile"),
        rows,
    )
    if misses:
        print_table("The first observed writers that were missed", ("program", "reader", "writer"), misses)
    return targets


def _calls() -> list[Target]:
    rows, misses, targets = [], [], []
    for program in PROGRAMS:
        observed = observed_calls(program)
        print(f"measuring {program.name}", file=sys.stderr)
        graph = read_call_graph(run_call_graph(bitcode(program)))
        counts, missed = graph.target_counts, missed_calls(graph.sites, observed)
        rows.append((program.title, len(counts), f"{fmean(counts):.1f}", counts.count(0), len(observed), len(missed)))
        for call in missed[:MISSES_SHOWN]:
            misses.append((program.name, f"{call.file}:{call.line}:{call.column}", call.caller, call.callee))
        targets.append(at_most(f"{program.name}: observed calls missed", len(missed), 0))
        if goal := MEAN_TARGETS_GOALS.get(program):
            targets.append(at_most(f"{program.name}: mean targets per site", fmean(counts), goal))
    print_table(
        "Indirect calls, with default options, and the pairs of site and callee that a real run made",
        ("program", "sites", "mean targets", "empty", "observed", "missed"),
        rows,
    )
    if misses:
        print_table("The first observed calls that were missed", ("program", "site", "caller", "callee"), misses)
    return targets


def _thin_slices() -> list[Target]:
    rows, targets = [], []
    for program, goal in THIN_PERCENT_GOALS.items():
        print(f"slicing {program.name}", file=sys.stderr)
        lines, loaded = listing(bitcode(program)).code_lines(), c.load(bitcode(program))
        criteria = random.Random(0).sample(lines, THIN_SLICES)
        shares = [len(loaded.slice(*line, thin=True)) / len(lines) for line in criteria]
        rows.append((program.title, len(lines), *_spread(shares, ".2%")))
        targets.append(under(f"{program.name}: median thin slice", 100 * median(shares), goal, "%"))
    print_table(
        f"Thin backward slices of {THIN_SLICES} random lines, as a share of the lines that load, store or call",
        ("program", "lines", "median", "90th percentile"),
        rows,
    )
    return targets


def _costs() -> list[Target]:
    rows, targets, microseconds = [], [], {}
    for program in PROGRAMS:
        process, size = run_call_graph(bitcode(program)), listing(bitcode(program)).instruction_count()
        stats = json.loads(process.output)["stats"]
        microseconds[program] = 1e6 * (stats["seconds"]["load"] + stats["seconds"]["solve"]) / size
        costs = process.seconds, process.peak_megabytes, f"{microseconds[program]:.1f}"
        rows.append((program.title, stats["functions"], size, *costs))
        if goal := MEGABYTES_GOALS.get(program):
            targets.append(under(f"{program.name}: peak memory", process.peak_megabytes, goal, " MB"))
        if program is GIT:
            targets.append(under(f"{program.name}: whole process", process.seconds, GIT_SECONDS_GOAL, " s"))
    print_table(
        f"The call graph's cost: best of {ROUNDS}, from unoptimised bitcode, with only kernels cached\n"
        "The time per instruction is that of loading and solving, without start-up and printing",
        ("program", "functions", "instructions", "process s", "peak MB", "microseconds per instruction"),
        rows,
    )
    growth = microseconds[GIT] / microseconds[SQLITE]
    return [*targets, at_most("git: time per instruction, of sqlite's", growth, GROWTH_GOAL, "x")]


def _kernels() -> list[Target]:
    rows, targets = [], []
    for program in PROGRAMS:
        print(f"timing the kernels on {program.name}", file=sys.stderr)
        total, *launches = spent = solve_time(bitcode(program))
        rows.append((program.title, total, *(f"{each / total:.0%}" for each in (*launches, total - sum(launches)))))
        if goal := DEVICE_PERCENT_GOALS.get(program):
            subject = f"{program.name}: solve time in kernels a GPU can run"
            targets.append(at_least(subject, 100 * spent.on_device / total, goal, "%"))
    print_table(
        "The call graph's solve time, on the CPU. A GPU can run what is launched on the chosen device",
        ("program", "solve s", "device, parallel", "device, one invocation", "pinned to cpu", "NumPy and Python"),
        rows,
    )
    return targets


def _against_svf() -> list[Target]:
    speedup = run_svf(SQLITE).seconds / run_call_graph(bitcode(SQLITE)).seconds
    return [at_least("sqlite: whole process, against SVF", speedup, SVF_SPEEDUP_GOAL, "x")]


def _absent(writers: set[SourceLine], found: Iterable[c.Line]) -> list[SourceLine]:
    # An answer can have thousands of lines, and comparing numbers first spares parsing their paths.
    numbers = {each.line for each in writers}
    return sorted(writers - {SourceLine(Path(each.file).name, each.line) for each in found if each.line in numbers})


def _spread(figures: Sequence[float], style: str) -> tuple[str, str]:
    """The median and the 90th percentile."""
    return format(median(figures), style), format(quantiles(figures, n=10, method="inclusive")[-1], style)
