"""Memory and solve time on one huge constant, which Polonius takes minutes over and so sits out."""

from tempfile import TemporaryDirectory

from benchmarks.checkers import best, run_headrace
from benchmarks.inputs.static_tables import TABLE_LENGTHS, static_table
from benchmarks.printing import print_table, print_targets, under
from benchmarks.timing import ROUNDS

MEGABYTES_GOAL = 1000


def run() -> None:
    rows, targets = [], []
    with TemporaryDirectory() as cache_folder:
        for length in TABLE_LENGTHS:
            table, name = static_table(length), f"N = {length:,}"
            # This run compiles the kernels.
            run_headrace(table.facts, cache_folder)
            ours = best([run_headrace(table.facts, cache_folder) for _ in range(ROUNDS)])
            rows.append(
                (name, ours.findings, table.rustc_seconds, ours.load, ours.solve, ours.process, ours.peak_megabytes)
            )
            targets += [
                under(f"{name}: peak memory", ours.peak_megabytes, MEGABYTES_GOAL, " MB"),
                under(f"{name}: solve, against rustc's dump", ours.solve, table.rustc_seconds, " s"),
            ]
    print_table(
        f"static T: [(u32, u32); N]: seconds, best of {ROUNDS}; rustc's is of the run that dumped the facts",
        ("table", "findings", "rustc", "load", "solve", "process", "peak MB"),
        rows,
    )
    print_targets(targets)
