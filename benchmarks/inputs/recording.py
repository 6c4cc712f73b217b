"""Runs a program's instrumented bitcode on a workload, and keeps what the run did."""

import json
import struct
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.inputs.c_programs import CLANG, DRIVERS, Program, bitcode
from benchmarks.listing import Listing, listing
from benchmarks.workloads import Workload, workload
from benchmarks.workspace import run_tool

_CAPACITY = 1 << 20
_PAIR = struct.Struct("<II")


def recorded(program: Program, name: str, record: Callable[[Listing, Sequence[str], Workload], Any]) -> Any:
    """What `record` gives, kept as JSON in a file beside the bitcode. Delete that file to have it recorded again."""
    path = bitcode(program).with_name(name)
    if not path.exists():
        print(f"recording {name} of {program.name}", file=sys.stderr)
        path.write_text(json.dumps(record(listing(bitcode(program)), program.libraries, workload(program))))
    return json.loads(path.read_text())


def run_recorder(
    recorder: str, text: str, executable: Path, run: Workload, *, compiling: Sequence[str] = (), linking: Sequence[str]
) -> list[tuple[int, int]]:
    """Builds `executable` from textual IR and one of our recorders, and gives the pairs that the recorder saw."""
    scratch = executable.parent
    (scratch / "program.ll").write_text(text)
    clear_pairs(scratch / "pairs")
    run_tool(CLANG, "-c", *compiling, "program.ll", folder=scratch)
    table = table_flags(scratch / "pairs")
    # At a fixed address, every process has its code where the file says.
    run_tool(
        CLANG, "-O2", "-no-pie", *table, "program.o", DRIVERS / recorder, *linking, "-o", executable, folder=scratch
    )
    with TemporaryDirectory() as folder:
        run(executable, Path(folder))
    return read_pairs(scratch / "pairs")


def table_flags(table: Path) -> tuple[str, str]:
    """What a recorder is compiled with."""
    return f'-DPAIRS_FILE="{table}"', f"-DPAIRS_CAPACITY={_CAPACITY}"


def clear_pairs(table: Path) -> None:
    table.write_bytes(bytes(_CAPACITY * _PAIR.size))


def read_pairs(table: Path) -> list[tuple[int, int]]:
    return [pair for pair in _PAIR.iter_unpack(table.read_bytes()) if any(pair)]
