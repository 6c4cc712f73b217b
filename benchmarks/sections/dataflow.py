"""Data flow on every function of real programs: beside LLVM's parser, at ten times the size, and checked."""

from dataclasses import dataclass

import llvmlite.binding as llvm
import numpy as np

from benchmarks.inputs.c_programs import LUA, SQLITE, Program, bitcode
from benchmarks.printing import Target, print_table, print_targets, under
from benchmarks.timing import best_seconds
from benchmarks.workspace import BenchmarkError
from headrace import analysis, c
from headrace.graphs.graph import GraphBatch, packed
from tests.analysis.flow.dataflow_oracle import expected
from tests.analysis.flow.dataflow_samples import observed

ROUNDS, COPIES, SCALING_GOAL = 7, 10, 12
OTHERS = (analysis.def_use_chains, analysis.definitely_initialized)


@dataclass(frozen=True)
class Functions:
    node_counts: np.ndarray
    edges: np.ndarray
    accesses: analysis.Accesses

    def batch(self) -> GraphBatch:
        """A new one, which has neither its lists of neighbours nor its order yet."""
        return GraphBatch.from_edges(self.node_counts, self.edges)

    def solve(self) -> None:
        batch = self.batch()
        analysis.live_variables(batch, self.accesses, device="cpu")
        analysis.reaching_definitions(batch, self.accesses, device="cpu")
        analysis.dominators(batch, 0, device="cpu")


def _copies(flow: c.ControlFlow, count: int) -> Functions:
    graphs, accesses = packed(flow.graphs), flow.accesses
    offsets = range(0, count * graphs.node_count, graphs.node_count)
    nodes = np.concatenate([np.asarray(accesses.node) + offset for offset in offsets])
    return Functions(
        np.tile(np.diff(graphs.node_starts), count),
        np.concatenate([graphs.edges.T + offset for offset in offsets]),
        analysis.Accesses(nodes, np.tile(accesses.variable, count), np.tile(accesses.is_write, count)),
    )


def _check(program: Program, flow: c.ControlFlow) -> tuple[object, ...]:
    ours, plain = observed(flow.graphs, flow.accesses, device="cpu"), expected(flow.graphs, flow.accesses)
    if different := [name for name in plain if ours[name] != plain[name]]:
        raise BenchmarkError(f"on {program.title}, the plain oracle disagrees about: {', '.join(different)}")
    counts = (len(ours[name]) for name in ("live", "chains", "dead writes", "early reads"))
    return program.title, len(flow.functions), len(flow.sites), *counts


def _time(program: c.Program) -> list[Target]:
    content, flow = bitcode(SQLITE).read_bytes(), program.control_flow()
    once, many = _copies(flow, 1), _copies(flow, COPIES)
    # Taking turns spreads a busy machine's noise over both sizes.
    turns = [(best_seconds(once.solve, 1), best_seconds(many.solve, 1)) for _ in range(ROUNDS)]
    ours, scaled = map(min, zip(*turns, strict=True))
    modules: list[llvm.ModuleRef] = []
    # The modules are kept, so that freeing them is not timed.
    parse = best_seconds(lambda: modules.append(llvm.parse_bitcode(content, llvm.create_context())))
    rows = [
        ("LLVM parses the bitcode", parse),
        ("liveness, reaching definitions and dominators", ours),
        (f"the same for {COPIES} copies of every function", scaled),
        ("control_flow() of the loaded program", best_seconds(program.control_flow)),
    ]
    for each in (analysis.live_variables, analysis.reaching_definitions, *OTHERS):
        seconds = best_seconds(lambda each=each: each(once.batch(), once.accesses, device="cpu"), ROUNDS)
        rows.append((f"{each.__name__} alone", seconds))
    print_table(f"Data flow on {SQLITE.title}, from edge lists: best wall time", ("work", "seconds"), rows)
    growth = scaled / ours
    return [
        under("three analyses, over LLVM's parse", ours / parse, 1, "x"),
        Target(f"time for {COPIES}x the functions", f"{growth:.1f}x", f"<= {SCALING_GOAL}x", growth <= SCALING_GOAL),
    ]


def run() -> None:
    programs = {each: c.load(bitcode(each)) for each in (LUA, SQLITE)}
    targets = _time(programs[SQLITE])
    headings = ("program", "functions", "accesses", "blocks", "chains", "dead writes", "maybe uninitialised reads")
    rows = [_check(each, program.control_flow()) for each, program in programs.items()]
    print_table("Every result agrees with the plain oracle", headings, rows)
    print_targets(targets)
