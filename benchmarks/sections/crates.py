"""Headrace beside polonius-engine, and beside only reading the files, on published crates."""

import sys
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from tempfile import TemporaryDirectory

from benchmarks import read_floor
from benchmarks.checkers import Run, best, run_headrace, run_polonius
from benchmarks.inputs.crates import CRATES, Crate, crate_facts
from benchmarks.inputs.rustc import rustc_version
from benchmarks.printing import Target, at_least, print_table, print_targets, under
from benchmarks.timing import ROUNDS, measure

PROCESS_SPEEDUP_GOALS = {"syn": 7, "clap": 12}
SOLVE_SPEEDUP_GOAL = 50
MEGABYTES_GOAL = 500
FIRST_RUN_SECONDS_GOAL = 5
FLOOR_RATIO_GOAL = 1.5
DEPENDENCIES = ("numpy", "llvmlite.binding", "platformdirs")


@dataclass(frozen=True)
class Comparison:
    crate: Crate
    headrace: Run
    polonius: Run
    floor: float
    floor_with_imports: float
    first_run_extra: float

    @property
    def process_speedup(self) -> float:
        return (self.polonius.load + self.polonius.solve) / self.headrace.process

    @property
    def solve_speedup(self) -> float:
        return self.polonius.solve / self.headrace.solve


def run() -> None:
    results = [_compare(crate) for crate in CRATES]
    print_table(
        f"Crates: facts from rustc {rustc_version()}; seconds, best of {ROUNDS}; Polonius is Hybrid on one thread",
        ("crate", "checker", "bodies", "findings", "load", "solve", "process", "peak MB"),
        [
            (f"{result.crate.name} {result.crate.version}", checker, *astuple(figures))
            for result in results
            for checker, figures in (("Headrace", result.headrace), ("Polonius", result.polonius))
        ],
    )
    print_table(
        "Headrace's whole process against Polonius's load + solve, and against a Python process that only reads",
        ("crate", "speedup", "solve speedup", "floor s", "with our imports", "process / that", "first run, extra s"),
        map(_ratios, results),
    )
    print_targets(target for result in results for target in _targets(result))


def _compare(crate: Crate) -> Comparison:
    facts = crate_facts(crate)
    print(f"measuring {crate.name}", file=sys.stderr)
    floor_command = (sys.executable, read_floor.__file__, facts)
    # No contestant should pay for filling the page cache.
    measure(*floor_command)
    with TemporaryDirectory() as cache_folder:
        first_run = run_headrace(facts, cache_folder)
        # Taking turns spreads a busy spell of the machine over all of them.
        rounds = [
            (
                run_headrace(facts, cache_folder),
                run_polonius(facts),
                measure(*floor_command).seconds,
                measure(*floor_command, *DEPENDENCIES, variables={"OPENBLAS_NUM_THREADS": "1"}).seconds,
            )
            for _ in range(ROUNDS)
        ]
    headrace, polonius, *floors = zip(*rounds, strict=True)
    return Comparison(
        crate, best(headrace), best(polonius), *map(min, floors), first_run.process - best(headrace).process
    )


def _ratios(result: Comparison) -> tuple[object, ...]:
    speedups = f"{result.process_speedup:.1f}x", f"{result.solve_speedup:.1f}x"
    over_floor = f"{result.headrace.process / result.floor_with_imports:.2f}x"
    return result.crate.name, *speedups, result.floor, result.floor_with_imports, over_floor, result.first_run_extra


def _targets(result: Comparison) -> Iterator[Target]:
    name, findings = result.crate.name, result.headrace.findings
    yield Target(f"{name}: findings", str(findings), "0", findings == 0)
    if goal := PROCESS_SPEEDUP_GOALS.get(name):
        yield at_least(f"{name}: whole process", result.process_speedup, goal, "x")
        yield at_least(f"{name}: solving alone", result.solve_speedup, SOLVE_SPEEDUP_GOAL, "x")
        yield under(f"{name}: peak memory", result.headrace.peak_megabytes, MEGABYTES_GOAL, " MB")
        yield under(
            f"{name}: over importing and reading",
            result.headrace.process / result.floor_with_imports,
            FLOOR_RATIO_GOAL,
            "x",
        )
        yield under(f"{name}: first run, extra", result.first_run_extra, FIRST_RUN_SECONDS_GOAL, " s")
