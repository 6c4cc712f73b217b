"""The generated suite beside Clang's taint checker, and then published programs."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.clang_analyzer import CHECKER, tainted_places
from benchmarks.inputs.c_programs import CLANG
from benchmarks.inputs.taint_suite import FLOWS, SINKS, SOURCES, Case, build_with_probe, cases, input_reaches_probe
from benchmarks.printing import Target, print_table, print_targets
from benchmarks.sections.taint_programs import run_programs
from benchmarks.workspace import BenchmarkError
from headrace import c

MOST_FLAGGED_PERCENT = 2
PLAINEST_FLOW = "result"


@dataclass(frozen=True)
class Score:
    flagged: frozenset[Case]
    seconds: float


def run() -> None:
    print_targets([*_run_suite(list(cases())), *run_programs()])


def _run_suite(suite: list[Case]) -> list[Target]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _confirm_labels(suite, folder)
        with patch.dict(os.environ, HEADRACE_CACHE_DIR=str(folder / "cache"), HEADRACE_CLANG=CLANG):
            ours = _score("Headrace", _flagged_by_headrace, suite, folder)
        theirs = _score("Clang", _flagged_by_clang, suite, folder)
        plainest = (Case(PLAINEST_FLOW, source, sink, True) for source, sink in product(SOURCES, SINKS))
        known = {(case.source, case.sink) for case in plainest if _flagged_by_clang(case, case.write(folder))}

    parts = {"all": suite, "pairs Clang knows": [case for case in suite if (case.source, case.sink) in known]}
    print_table(
        f"Taint suite: {len(FLOWS)} kinds of flow, {len(SOURCES)} sources and {len(SINKS)} sinks\n"
        "Headrace: in one process, compiling included\n"
        f"Clang: a process for each file, of {CLANG} --analyze with {CHECKER} and the suite's sinks added\n"
        f"It knows {len(known)} pairs of a source and a sink, which are those that it finds in the plainest flow",
        ("programs", "analysis", "faulty", "found", "twins", "flagged", "total s"),
        [
            (title, name, *_counts(part, score), score.seconds if part is suite else "-")
            for title, part in parts.items()
            for name, score in (("Headrace", ours), ("Clang", theirs))
        ],
    )
    wrong = Counter((case.flow, case.is_faulty) for case in suite if (case in ours.flagged) != case.is_faulty)
    rows = [(flow, "missed" if is_faulty else "twin flagged", count) for (flow, is_faulty), count in wrong.items()]
    print_table("Where Headrace is wrong", ("flow", "fault", "programs"), rows)
    faulty, found, twins, flagged = _counts(suite, ours)
    share = 100 * flagged / twins
    return [
        Target("suite: faulty flows found", str(found), str(faulty), found == faulty),
        Target("suite: twins flagged", f"{share:.1f}%", f"<= {MOST_FLAGGED_PERCENT}%", share <= MOST_FLAGGED_PERCENT),
    ]


def _confirm_labels(suite: list[Case], folder: Path) -> None:
    print(f"running {len(suite)} programs with a probe", file=sys.stderr)
    for case in suite:
        build_with_probe(case.write(folder), program := folder / "probed")
        if input_reaches_probe(program) != case.is_faulty:
            raise BenchmarkError(f"running {case.name} contradicts its label")


def _score(name: str, is_flagged: Callable[[Case, list[Path]], bool], suite: list[Case], folder: Path) -> Score:
    print(f"running {name} on the suite", file=sys.stderr)
    files = {case: case.write(folder) for case in suite}
    # Headrace compiles its kernels here.
    is_flagged(suite[0], files[suite[0]])
    start = time.perf_counter()
    flagged = frozenset(case for case in suite if is_flagged(case, files[case]))
    return Score(flagged, time.perf_counter() - start)


def _flagged_by_headrace(case: Case, files: list[Path]) -> bool:
    return case.is_flagged((each.file, each.line) for each in c.load(files).taint() if each.rule == case.rule)


def _flagged_by_clang(case: Case, files: list[Path]) -> bool:
    return case.is_flagged(place for file in files for place in tainted_places(file))


def _counts(suite: list[Case], score: Score) -> tuple[int, int, int, int]:
    faulty, twins = ({case for case in suite if case.is_faulty == label} for label in (True, False))
    return len(faulty), len(faulty & score.flagged), len(twins), len(twins & score.flagged)
