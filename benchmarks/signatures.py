"""Signature matching: a site may call every address-taken function of its LLVM type.

It shares no code with Headrace's reader, and reads only what clang emits without optimisation.
"""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from benchmarks.indirect_calls import Resolution, Site
from benchmarks.workspace import run_tool

_FUNCTION = re.compile(r"^(?:define|declare) (?P<result>.*?) @(?P<name>[\w.]+)\((?P<parameters>.*)\)", re.M)
_INDIRECT_CALL = re.compile(
    r"^  (?:%\S+ = )?call (?P<result>[^@\n]*?) (?:\((?P<variadic>[^@\n]*\.\.\.)\) )?%[\w.]+\((?P<parameters>.*)\)"
    r".*!dbg (?P<location>!\d+)",
    re.M,
)
_TYPE = re.compile(r"\{.*\}|<.*>|\.\.\.|\b(?:void|ptr|i\d+|float|double|x86_fp80)\b")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)")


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
            function["name"]: _signature(function["result"], function["parameters"])
            for function in _FUNCTION.finditer(self.text)
            if function["name"] in values
        }

    def source_name(self, function: str) -> str:
        """Linking renames static functions that clash. One from libc keeps its name in the IR, such as `stat64`."""
        return self._field(self._subprograms[function], "name") if function in self._subprograms else function

    def position(self, location: str) -> tuple[str, int, int]:
        file = self._field(self._field(self._field(location, "scope"), "file"), "filename")
        return Path(file).name, int(self._field(location, "line")), int(self._field(location, "column"))

    def _field(self, node: str, name: str) -> str:
        return re.findall(rf'\b{name}: ("[^"]*"|[^,)]*)', self._metadata[node])[0].strip('"')


@cache
def listing(bitcode: Path) -> Listing:
    return Listing(bitcode)


def match_signatures(bitcode: Path) -> Resolution:
    code = listing(bitcode)
    candidates = defaultdict(list)
    for function, signature in code.address_taken().items():
        candidates[signature].append(code.source_name(function))
    sites = []
    for call in _INDIRECT_CALL.finditer(code.text):
        signature = _signature(call["result"], call["variadic"] or call["parameters"])
        sites.append(Site(*code.position(call["location"]), tuple(candidates[signature])))
    return Resolution(sites)


def _signature(result: str, parameters: str) -> tuple[str, ...]:
    """The types alone, the result's first."""
    # Brackets hold the operands of attributes and of constant expressions, whose commas separate no parameters.
    while _INNERMOST_BRACKETS.search(parameters):
        parameters = _INNERMOST_BRACKETS.sub("", parameters)
    return tuple(_TYPE.findall(part)[0] for part in (result, *parameters.split(", ")) if part)
