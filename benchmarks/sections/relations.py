"""`headrace query` beside ascent and datafrog, on facts from published programs."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from statistics import geometric_mean

from benchmarks.datalog_engines import PEERS, Run, run_headrace, run_peer
from benchmarks.inputs.relation_facts import WORKLOADS, Workload, facts
from benchmarks.printing import Target, at_least, print_table, print_targets
from benchmarks.timing import ROUNDS
from benchmarks.workspace import BenchmarkError

MEAN_SPEEDUP_GOAL, SPEEDUP_GOAL, MEMORY_GOAL = 2, 1, 2
_process_seconds = attrgetter("process")


@dataclass(frozen=True)
class Comparison:
    workload: Workload
    ours: Run
    peers: list[Run]

    @property
    def fastest_peer(self) -> Run:
        return min(self.peers, key=_process_seconds)

    def speedup(self, run: Run) -> float:
        return self.fastest_peer.process / run.process


def run() -> None:
    results = [_compare(workload) for workload in WORKLOADS]
    print_table(
        "Datalog workloads: every engine gave the same sizes and checksums",
        ("workload", "input", "input tuples", "result tuples"),
        [_sizes(result) for result in results],
    )
    print_table(
        f"Datalog engines: seconds of the best of {ROUNDS} runs for Headrace and the fastest peer, and else of one\n"
        "load: .facts files to arrays; solve: indexes and rules; process: start to exit, with kernels cached\n"
        "No run writes tuples, and the peers' rules are compiled beforehand",
        ("workload", "engine", "load s", "solve s", "process s", "peak MB", "over the fastest peer"),
        [_figures(result, each) for result in results for each in (result.ours, *result.peers)],
    )
    mean = geometric_mean(result.speedup(result.ours) for result in results)
    overall = at_least("geometric mean, over the fastest peer", mean, MEAN_SPEEDUP_GOAL, "x")
    print_targets([overall, *(target for result in results for target in _targets(result))])


def _compare(workload: Workload) -> Comparison:
    name, folder = workload.name, facts(workload)
    print(f"measuring {name}", file=sys.stderr)
    ours = run_headrace(workload.rules, folder)
    peers = {engine: run_peer(engine, name, folder) for engine in PEERS}
    for engine, theirs in peers.items():
        if theirs.results != ours.results:
            raise BenchmarkError(f"on {name}, {engine} gives {theirs.results} and Headrace {ours.results}")
    fastest = min(peers.values(), key=_process_seconds)
    repeats = [run_peer(fastest.engine, name, folder) for _ in range(ROUNDS - 1)]
    peers[fastest.engine] = min([fastest, *repeats], key=_process_seconds)
    return Comparison(workload, ours, list(peers.values()))


def _sizes(result: Comparison) -> tuple[object, ...]:
    workload = result.workload
    given = sum(path.read_bytes().count(b"\n") for path in facts(workload).glob("*.facts"))
    return workload.name, workload.description, given, sum(digest.size for digest in result.ours.results.values())


def _figures(result: Comparison, run: Run) -> tuple[object, ...]:
    costs = run.load, run.solve, run.process, run.peak_megabytes
    return result.workload.name, run.engine, *costs, f"{result.speedup(run):.2f}x"


def _targets(result: Comparison) -> Iterator[Target]:
    name, peer = result.workload.name, result.fastest_peer
    yield at_least(f"{name}: whole process, over {peer.engine}", result.speedup(result.ours), SPEEDUP_GOAL, "x")
    memory = result.ours.peak_megabytes / peer.peak_megabytes
    yield Target(
        f"{name}: peak memory, of {peer.engine}'s", f"{memory:.2f}x", f"<= {MEMORY_GOAL}x", memory <= MEMORY_GOAL
    )
