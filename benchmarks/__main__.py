"""Runs the named sections, or all of them. A missed target is printed; only a failure to measure fails the run."""

import argparse
import importlib
import sys

from benchmarks.hardware import describe_hardware
from benchmarks.workspace import BenchmarkError

# Imported by name, so that a section's libraries are needed only when it runs.
SECTIONS = (
    "crates",
    "releases",
    "edits",
    "tables",
    "ui",
    "polonius",
    "parity",
    "kernels",
    "launches",
    "ops",
    "reach",
    "callgraph",
    "heap",
    "dataflow",
    "llvm_oracles",
    "slicing",
    "taint",
    "languages",
    "relations",
    "queries",
    "scale",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(SECTIONS)}")
    sections = parser.parse_args().sections or SECTIONS
    if unknown := [section for section in sections if section not in SECTIONS]:
        parser.error(f"no section named {unknown[0]}; choose from {', '.join(SECTIONS)}")
    print(describe_hardware(), flush=True)
    status = 0
    for section in sections:
        try:
            importlib.import_module(f"benchmarks.sections.{section}").run()
        except BenchmarkError as error:
            print(f"error: section {section}: {error}", file=sys.stderr)
            status = 2
    return status


if __name__ == "__main__":
    sys.exit(main())
