"""What a new query costs to start, and the example queries on nginx beside its call graph."""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.c_commands import run_command, run_once
from benchmarks.inputs.c_programs import LUA, NGINX, bitcode
from benchmarks.printing import Target, print_table, print_targets, under
from benchmarks.timing import ROUNDS
from benchmarks.workspace import REPOSITORY, cached, run_tool
from headrace.checks.queries import C_EXAMPLES

EXTRA_SECONDS_GOAL, CALL_GRAPH_GOAL = 1, 2
QUERIES = REPOSITORY / "benchmarks" / "queries"
NEW_QUERY, EARLIER_QUERY = QUERIES / "call_summary.dl", QUERIES / "calls_of_free.dl"


def run() -> None:
    print_targets([*_first_runs(), *_examples()])


def _first_runs() -> list[Target]:
    rows, targets = [], []
    for subject, arguments in (("facts", ("--facts", _lua_facts())), ("bitcode", (bitcode(LUA),))):
        with TemporaryDirectory() as empty, TemporaryDirectory() as warmed:
            run_once(Path(warmed), "query", EARLIER_QUERY, *arguments)
            for state, kernels in (("warmed by another query", warmed), ("empty", empty)):
                pairs = [_two_runs(Path(kernels), "query", NEW_QUERY, *arguments) for _ in range(ROUNDS)]
                first, second = map(min, zip(*pairs, strict=True))
                rows.append((subject, state, first, second, first - second))
                targets.append(
                    under(f"first run on {subject}, cache {state}", first - second, EXTRA_SECONDS_GOAL, " s more")
                )
    print_table(
        f"A new query of ten rules on {LUA.title}: seconds of the whole process, best of {ROUNDS}",
        ("input", "kernel cache", "first run", "second run", "difference"),
        rows,
    )
    return targets


def _two_runs(kernels: Path, *arguments: str | Path) -> tuple[float, float]:
    """The first starts from a copy of these kernels, and the second from what the first leaves."""
    with TemporaryDirectory() as copy:
        shutil.copytree(kernels, copy, dirs_exist_ok=True)
        return run_once(Path(copy), *arguments).seconds, run_once(Path(copy), *arguments).seconds


def _lua_facts() -> Path:
    command = sys.executable, "-m", "headrace", "query", QUERIES / "export.dl", bitcode(LUA)
    return cached("queries/lua", lambda folder: run_tool(*command, "--output-dir", folder))


def _examples() -> list[Target]:
    program = bitcode(NGINX)
    call_graph = run_command("callgraph", program)
    rows, targets = [("callgraph", "-", call_graph.seconds, call_graph.peak_megabytes, "-")], []
    for name, rules in C_EXAMPLES.items():
        query = run_command("query", rules, program, statuses=(0, 1))
        report, ratio = json.loads(query.output), query.seconds / call_graph.seconds
        count = len(report["findings"]) or sum(map(len, report["relations"].values()))
        rows.append((f"query {name}", count, query.seconds, query.peak_megabytes, f"{ratio:.2f}x"))
        targets.append(under(f"{name}: time, of the call graph's", ratio, CALL_GRAPH_GOAL, "x"))
    print_table(
        f"The example queries on {NGINX.title}: best of {ROUNDS}, from unoptimised bitcode, with only kernels cached",
        ("command", "rows", "process s", "peak MB", "of the call graph's time"),
        rows,
    )
    return targets
