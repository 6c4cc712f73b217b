"""The control-flow analyses on every function of Lua and SQLite: held to LLVM's printers, and timed beside NetworkX."""

from functools import partial

import networkx
import numpy as np

from benchmarks.inputs.c_programs import LUA, SQLITE, bitcode
from benchmarks.printing import at_least, print_table, print_targets
from benchmarks.timing import ROUNDS, best_seconds
from benchmarks.workspace import BenchmarkError, run_tool
from headrace import analysis
from headrace.graphs import GraphBatch
from headrace.llvm.code import Code
from tests.analysis.flow.llvm_oracle import OPT, block_graphs, llvm_facts, our_facts, read_code

GOAL, COPIES = 30, 10
ANALYSES = (
    "dominators",
    "dominator_tree",
    "post_dominator_tree",
    "dominance_frontiers",
    "control_dependence",
    "natural_loops",
    "strong_components",
)


def _agreement() -> None:
    run_tool(OPT, "--version")
    rows = []
    for program in (LUA, SQLITE):
        code = read_code(bitcode(program))
        ours, theirs = our_facts(code, "cpu"), llvm_facts(bitcode(program), code)
        for subject, facts in ours.items():
            if different := facts ^ theirs[subject]:
                function = np.searchsorted(code.functions.block_starts, min(different)[0], "right") - 1
                raise BenchmarkError(f"{OPT} has other {subject} in {code.functions.symbols[function]}")
        rows.append((program.title, int(code.functions.is_defined.sum()), *map(len, ours.values())))
    print_table(f"Facts about control flow, all equal to those of {OPT}", ("program", "functions", *ours), rows)


def _seconds(name: str, code: Code, copies: int) -> float:
    """From the edge list, so that building the batch and its adjacency lists is counted."""
    starts = code.functions.block_starts
    counts = np.tile(np.diff(starts), copies)
    edges = np.vstack([code.block_edges.T + copy * starts[-1] for copy in range(copies)])
    analyse = partial(getattr(analysis, name), device="cpu")
    return best_seconds(lambda: analyse(GraphBatch.from_edges(counts, edges)))


def _networkx_seconds(code: Code) -> float:
    """On graphs that are already built."""
    starts, found = code.functions.block_starts, analysis.dominators(block_graphs(code), device="cpu")
    parts = np.split(code.block_edges.T, np.searchsorted(code.block_edges[0], starts[1:-1]))
    graphs = {}
    for function in np.flatnonzero(code.functions.is_defined):
        graph = graphs[function] = networkx.DiGraph((parts[function] - starts[function]).tolist())
        graph.add_node(0)
        theirs, ours = networkx.immediate_dominators(graph, 0) | {0: 0}, found[starts[function] : starts[function + 1]]
        if ours.tolist() != [theirs.get(node, -1) for node in range(len(ours))]:
            raise BenchmarkError(f"NetworkX has other dominators in {code.functions.symbols[function]}")
    return best_seconds(lambda: [networkx.immediate_dominators(graph, 0) for graph in graphs.values()])


def run() -> None:
    _agreement()
    code = read_code(bitcode(SQLITE))
    theirs = _networkx_seconds(code)
    ours = {name: (_seconds(name, code, 1), _seconds(name, code, COPIES)) for name in ANALYSES}
    rows = [(name, 1000 * once, 1000 * many, f"{many / once:.1f}x") for name, (once, many) in ours.items()]
    print_table(
        f"Control flow of {SQLITE.title}: milliseconds, best of {ROUNDS}; ours include building the graphs",
        ("analysis", "once", f"{COPIES} copies", "growth"),
        [*rows, ("networkx.immediate_dominators", 1000 * theirs, "", "")],
    )
    print_targets([at_least("dominators, over NetworkX", theirs / ours["dominators"][0], GOAL, "x")])
