"""One huge constant: a body with thousands of variables and no loans."""

import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs.rustc import FACT_VARIABLES, fact_flags
from benchmarks.workspace import cached, run_tool

TABLE_LENGTHS = (4_000, 40_000)


@dataclass(frozen=True)
class StaticTable:
    facts: Path
    rustc_seconds: float
    """Wall time of the rustc process that dumped the facts."""


def static_table(length: int) -> StaticTable:
    source = cached(f"tables/{length}", lambda folder: _write_source(length, folder))
    record = source / "rustc-seconds"

    def dump(folder: Path) -> None:
        start = time.perf_counter()
        flags = ["--crate-type=lib", "--emit=metadata", *fact_flags(folder)]
        run_tool("rustc", "table.rs", *flags, folder=source, variables=FACT_VARIABLES)
        record.write_text(f"{time.perf_counter() - start}\n")

    return StaticTable(cached(f"facts/table-{length}", dump), float(record.read_text()))


def _write_source(length: int, folder: Path) -> None:
    rows = "".join(f"    ({row}, {row + 1}),\n" for row in range(length))
    (folder / "table.rs").write_text(f"pub static T: [(u32, u32); {length}] = [\n{rows}];\n")
