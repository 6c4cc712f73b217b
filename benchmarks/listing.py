"""A bitcode file as text, read with no code of Headrace's. It reads only what clang emits without optimisation."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.workspace import run_tool

_FUNCTION = re.compile(r"^(?:define|declare) (?P<result>.*?) @(?P<name>[\w.]+)\((?P<parameters>.*)\)", re.M)
_INSTRUCTION = re.compile(r"^  [%a-z]", re.M)
_STATEMENT = re.compile(r"^  (?:%\S+ = )?(?:load|store|call) .*!dbg (!\d+)", re.M)
_TYPE = re.compile(r"\{.*\}|<.*>|\.\.\.|\b(?:void|ptr|i\d+|float|double|x86_fp80)\b")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)")


class SourceLine(NamedTuple):
    file: str
    """Without its folder."""
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Listing:
    """The text of a bitcode file."""

    def __init__(self, bitcode: Path) -> None:
        self.text = run_tool("llvm-dis-19", bitcode, "-o", "-")
        self._metadata = dict(re.findall(r"^(!\d+) = (.*)", self.text, re.M))
        self._subprograms = dict(re.findall(r"^define .*? @([\w.]+)\(.*!dbg (!\d+)", self.text, re.M))

    def address_taken(self) -> dict[str, tuple[str, ...]]:
        """The signature of each function that is named other than as a callee, by its name in the IR."""
        code = re.sub(r'"[^"\n]*"|blockaddress\(@[\w.]+', "", self.text)
        values = set(re.findall(r"@([\w.]++)(?!\()", code))
        return {
            function["name"]: signature_of(function["result"], function["parameters"])
            for function in _FUNCTION.finditer(self.text)
            if function["name"] in values
        }

    def source_name(self, function: str) -> str:
        """Linking renames static functions that clash. One from libc keeps its name in the IR, such as `stat64`."""
        return self._field(self._subprograms[function], "name") if function in self._subprograms else function

    def source_line(self, location: str) -> SourceLine:
        file = self._field(self._field(self._field(location, "scope"), "file"), "filename")
        return SourceLine(file.rpartition("/")[2], int(self._field(location, "line")))

    def position(self, location: str) -> tuple[str, int, int]:
        return *self.source_line(location), int(self._field(location, "column"))

    def code_lines(self) -> list[SourceLine]:
        """The lines that load, store or call, in order."""
        lines = set(map(self.source_line, set(_STATEMENT.findall(self.text))))
        return sorted(each for each in lines if each.line)

    def instruction_count(self) -> int:
        return len(_INSTRUCTION.findall(self.text))

    def node(self, number: str) -> str:
        """The text of a metadata node, such as `!12`."""
        return self._metadata[number]

    def _field(self, node: str, name: str) -> str:
        return re.findall(rf'\b{name}: ("[^"]*"|[^,)]*)', self._metadata[node])[0].strip('"')


@cache
def listing(bitcode: Path) -> Listing:
    return Listing(bitcode)


def signature_of(result: str, parameters: str) -> tuple[str, ...]:
    """The types alone, the result's first."""
    # Brackets hold the operands of attributes and of constant expressions, whose commas separate no parameters.
    while _INNERMOST_BRACKETS.search(parameters):
        parameters = _INNERMOST_BRACKETS.sub("", parameters)
    return tuple(_TYPE.findall(part)[0] for part in (result, *parameters.split(", ")) if part)
