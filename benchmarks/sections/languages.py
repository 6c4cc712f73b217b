"""Call graphs and taint in published programs of C++ and Rust, and their cost beside that of C."""

import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.c_commands import run_warm
from benchmarks.class_hierarchy import class_hierarchy_targets
from benchmarks.indirect_calls import Call, Resolution, Site, missed_calls
from benchmarks.inputs.c_programs import GIT, SQLITE, bitcode
from benchmarks.inputs.observed_entries import observed_entries
from benchmarks.inputs.projects import NINJA, PROJECTS, Project
from benchmarks.listing import listing
from benchmarks.loaded_code import LoadedCode, load_code
from benchmarks.printing import Target, at_most, print_table, print_targets, under
from benchmarks.project_graphs import Graph, name_of
from benchmarks.svf import OPTIONS, PYSVF_VERSION, resolve_calls
from benchmarks.timing import Process

GUESSES_GOAL = 2
"""In per cent of the edges."""
TIMES_THE_COST_OF_C = 2
_EXAMPLES = 10
_EXAMPLE_WIDTH = 300


@dataclass(frozen=True)
class Run:
    title: str
    code: LoadedCode
    processes: dict[str, Process]
    """By command."""


def run() -> None:
    runs = {each: _measure(each.title, *each.inputs()) for each in PROJECTS}
    graphs = {project: Graph.read(each.processes["callgraph"].output) for project, each in runs.items()}
    targets = [
        *_observed_calls(graphs),
        *_virtual_calls(graphs[NINJA]),
        *_dyn_calls({project: (graphs[project], runs[project].code) for project in PROJECTS if project.is_rust}),
        *_guesses(graphs),
        *_planted_flows(runs),
        *_costs(list(runs.values()), [_measure(each.title, bitcode(each)) for each in (SQLITE, GIT)]),
    ]
    _beside_svf(NINJA)
    print_targets(targets)


def _measure(title: str, path: Path, main: str | None = None) -> Run:
    print(f"measuring {title}", file=sys.stderr)
    # Loading fills the cache with what is compiled from the sources.
    code, arguments = load_code(path, main), (path, *(("--main", main) if main else ()))
    processes = {
        "callgraph": run_warm("callgraph", *arguments),
        "taint": run_warm("taint", *arguments, "--min-severity", "note", statuses=(0, 1)),
    }
    return Run(title, code, processes)


def _print_examples(lines: Iterable[str]) -> None:
    for line in sorted(lines)[:_EXAMPLES]:
        print(f"  {line[:_EXAMPLE_WIDTH]}")


def _observed_calls(graphs: dict[Project, Graph]) -> list[Target]:
    rows, targets, examples = [], [], []
    for project, graph in graphs.items():
        observed = set(graph.compare(observed_entries(project)))
        missed = [f"{project.name}: {each.site} {each.caller} -> {each.callee}" for each in observed if each.is_missed]
        rows.append((project.title, len(observed), sum(not each.is_direct for each in observed), len(missed)))
        targets.append(at_most(f"{project.name}: observed calls missed", len(missed), 0))
        examples.append(missed)
    print_table(
        "The pairs of site and callee observed by running an ordinary build\n"
        "indirect: through a pointer, or from a library that has no body in the graph",
        ("program", "observed", "indirect", "missed"),
        rows,
    )
    for missed in examples:
        _print_examples(missed)
    return targets


def _virtual_calls(graph: Graph) -> list[Target]:
    allowed, ours = class_hierarchy_targets(listing(NINJA.bitcode())), graph.pointer_targets()
    sites = allowed.keys() & ours.keys()
    over = [f"{site}: {sorted(ours[site] - allowed[site])}" for site in sites if len(ours[site]) > len(allowed[site])]
    means = (f"{fmean(len(each[site]) for site in sites):.2f}" for each in (ours, allowed))
    print_table(
        "Virtual calls: targets per site, beside class-hierarchy analysis (CHA) of clang's type metadata",
        ("program", "sites", "in the graph", "mean", "CHA's mean", "with more than CHA"),
        [(NINJA.title, len(allowed), len(sites), *means, len(over))],
    )
    _print_examples(over)
    return [at_most(f"{NINJA.name}: virtual calls with more targets than CHA", len(over), 0)]


def _dyn_calls(results: dict[Project, tuple[Graph, LoadedCode]]) -> list[Target]:
    rows, targets, examples = [], [], []
    for project, (graph, code) in results.items():
        sites = [call for call in graph.pointer_sites() if graph.position(call) in code.table_calls]
        counts = [len(call["callees"]) for call in sites]
        mixed = [f"{call['caller']}: {sorted(methods)}" for call in sites if len(methods := graph.methods(call)) > 1]
        rows.append((project.title, len(sites), f"{fmean(counts):.1f}", max(counts), counts.count(0), len(mixed)))
        targets.append(at_most(f"{project.name}: dyn calls of several methods", len(mixed), 0))
        examples.append(mixed)
    print_table(
        "`dyn` calls: targets per site\nmixed: the targets are not all the same method of the same trait",
        ("program", "sites", "mean", "most", "empty", "mixed"),
        rows,
    )
    for mixed in examples:
        _print_examples(mixed)
    return targets


def _guesses(graphs: dict[Project, Graph]) -> list[Target]:
    rows, targets = [], []
    for project, graph in graphs.items():
        edges, guesses = graph.edge_counts()
        rows.append((project.title, len(graph.unknown_externals), edges, guesses))
        targets.append(under(f"{project.name}: guessed edges", 100 * guesses / edges, GUESSES_GOAL, "%"))
    print_table(
        "Guesses: the edges that only an external function with no model makes",
        ("program", "functions with no model", "edges", "guesses"),
        rows,
    )
    return targets


def _planted_flows(runs: dict[Project, Run]) -> list[Target]:
    rows, targets = [], []
    for project, each in runs.items():
        findings = json.loads(each.processes["taint"].output)["findings"]
        faults, _, from_read, _, flagged = counts = project.plants().counts(findings)
        rows.append((project.title, *counts, len(findings)))
        targets += [
            Target(f"{project.name}: found from the read", str(from_read), str(faults), from_read == faults),
            at_most(f"{project.name}: twins flagged", flagged, 0),
        ]
    print_table(
        "Planted flows, with notes shown\nfrom the read: the path starts at the call that reads the data",
        ("program", "faults", "found", "from the read", "twins", "flagged", "all findings"),
        rows,
    )
    return targets


def _costs(runs: list[Run], in_c: list[Run]) -> list[Target]:
    targets = []
    for command in ("callgraph", "taint"):
        rows, costs = [], {}
        for each in (*in_c, *runs):
            process, size = each.processes[command], each.code.instructions
            stats = json.loads(process.output)["stats"]
            seconds = stats["seconds"]["load"] + stats["seconds"]["solve"]
            costs[each.title] = 1e6 * seconds / size, 1e6 * process.peak_megabytes / size
            rows.append((each.title, stats["functions"], size, process.seconds, process.peak_megabytes))
        time_of_c, memory_of_c = map(fmean, zip(*(costs[each.title] for each in in_c), strict=True))
        print_table(
            f"The cost of `{command}`: one run, with kernels and the compiled program cached\n"
            "The time per instruction is that of loading and solving. C's cost is the mean of its two programs",
            (
                "program",
                "functions",
                "instructions",
                "process s",
                "peak MB",
                "microseconds",
                "of C's",
                "bytes",
                "of C's",
            ),
            [
                (*row, f"{time:.1f}", f"{time / time_of_c:.1f}x", round(memory), f"{memory / memory_of_c:.1f}x")
                for row, (time, memory) in zip(rows, costs.values(), strict=True)
            ],
        )
        for each in runs:
            subject, (time, memory) = f"{each.title.split()[0]}: {command}", costs[each.title]
            targets += [
                at_most(f"{subject}, time per instruction, of C's", time / time_of_c, TIMES_THE_COST_OF_C, "x"),
                at_most(f"{subject}, memory per instruction, of C's", memory / memory_of_c, TIMES_THE_COST_OF_C, "x"),
            ]
    return targets


def _beside_svf(project: Project) -> None:
    process = run_warm("callgraph", project.bitcode())
    graph = Graph.read(process.output)
    sites = [
        Site(Path(call["file"]).name, call["line"], call["column"], tuple(graph.targets(call)))
        for call in graph.pointer_sites()
    ]
    results = {
        "Headrace": Resolution(sites, process.seconds, process.peak_megabytes),
        "SVF": resolve_calls(project.bitcode(), name_of),
    }
    places = {(site.file, site.line, site.column) for each in results.values() for site in each.sites}
    direct = {each.site for each in graph.compare(observed_entries(project)) if each.is_direct}
    observed = {
        Call(frame.file, frame.line, frame.column, name_of(frame.symbol), name_of(callee))
        for frames, callee in observed_entries(project)
        for frame in frames[:1]
        if frame[1:] in places and frame.place not in direct
    }
    rows = []
    for analysis, each in results.items():
        counts, missed = each.target_counts, missed_calls(each.sites, observed)
        figures = len(counts), f"{fmean(counts):.2f}", counts.count(0), len(observed), len(missed)
        rows.append((analysis, *figures, each.seconds, each.peak_megabytes))
    print_table(
        f"{project.title}: targets per indirect site, from the same linked bitcode\n"
        f"SVF: one run, after mem2reg, of pysvf {PYSVF_VERSION}'s wpa {' '.join(OPTIONS)}",
        ("analysis", "sites", "mean", "empty", "observed", "missed", "process s", "peak MB"),
        rows,
    )
