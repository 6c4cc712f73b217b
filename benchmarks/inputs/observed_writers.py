"""Which line's store each line really loads, anywhere but on the stack, recorded by running a program on a workload.

`memcpy`, `memmove` and `memset` count as stores. What other library functions write, or `realloc` keeps, has no writer.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs.c_programs import Program
from benchmarks.inputs.recording import recorded, run_recorder
from benchmarks.listing import Listing, SourceLine
from benchmarks.workloads import Workload

_ACCESS = re.compile(
    r"^  (?:%\S+ = )?(?:(?P<opcode>load|store) (?:atomic |volatile )*(?P<operands>.*), align \d+"
    r"|call \w+ @(?:llvm\.)?mem(?:cpy|move|set)\b[\w.]*\((?P<arguments>.*)\)(?: #\d+)?), !dbg (?P<location>!\d+).*",
    re.M,
)
_LEADING_TYPE = re.compile(r"\w+|<.*?>|\{.*?\}")
_ORDERING = re.compile(r" (?:unordered|monotonic|acquire|release|seq_cst)$")
_HOOKS = "declare void @record_read(ptr, i64, i32)\ndeclare void @record_write(ptr, i64, i32)\n"


def observed_writers(program: Program) -> dict[SourceLine, set[SourceLine]]:
    """The writers of each line that was seen to read."""
    writers = defaultdict(set)
    for reader, writer in recorded(program, "writers.json", record_writers):
        writers[SourceLine(*reader)].add(SourceLine(*writer))
    return dict(writers)


def record_writers(code: Listing, libraries: Sequence[str], run: Workload) -> list[tuple[SourceLine, SourceLine]]:
    """Pairs of reader and writer."""
    numbers: dict[SourceLine, int] = {}

    def announce(access: re.Match[str]) -> str:
        line = code.source_line(access["location"])
        number = numbers.setdefault(line, len(numbers) + 1) if line.line else 0
        hook = "record_read" if access["opcode"] == "load" else "record_write"
        return f"{access[0]}\n  call void @{hook}({_address_and_size(access)}, i32 {number})"

    text, linking = (
        _ACCESS.sub(announce, code.text) + _HOOKS,
        [*libraries, "-Wl,--wrap=free,--wrap=realloc,--wrap=munmap"],
    )
    with TemporaryDirectory() as scratch:
        pairs = run_recorder("record_writers.c", text, Path(scratch) / "program", run, linking=linking)
    lines = dict(enumerate(numbers, 1))
    return sorted((lines[reader], lines[writer]) for reader, writer in pairs)


def _address_and_size(access: re.Match[str]) -> str:
    """As the arguments of a call."""
    if access["arguments"]:
        address, _, size, *_ = _split(access["arguments"])
        return f"{address}, {size}"
    value, address = _split(access["operands"])
    size = f"i64 ptrtoint (ptr getelementptr ({_LEADING_TYPE.findall(value)[0]}, ptr null, i32 1) to i64)"
    return f"{_ORDERING.sub('', address)}, {size}"


def _split(operands: str) -> list[str]:
    """At the commas that no bracket encloses."""
    parts: list[str] = []
    for piece in operands.split(", "):
        if parts and sum(map(parts[-1].count, "([{<")) > sum(map(parts[-1].count, ")]}>")):
            parts[-1] += f", {piece}"
        else:
            parts.append(piece)
    return parts
