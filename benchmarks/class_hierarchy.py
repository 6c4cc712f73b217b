"""Class-hierarchy analysis of C++, from the type metadata that clang's `-fwhole-program-vtables` emits."""

import re
from collections import defaultdict

from benchmarks.listing import Listing
from benchmarks.project_graphs import Position, name_of

_SLOT_BYTES = 8
_TABLE = re.compile(r"^@_ZTV\S+ = .*? constant \{.*?\} (\{.*\})(.*)", re.M)
_BODY = re.compile(r"^define .*? @([\w.]+)\(.*\n(?:.*\n)*?\}", re.M)
_VIRTUAL_CALL = re.compile(
    r"type\.test\(ptr %\S+, metadata (?P<type>[^)]+)\).*\n.*llvm\.assume.*\n.*getelementptr .* i64 (?P<slot>\d+).*\n"
    r"  (?P<pointer>%\S+) = load ptr.*\n(?:.*\n)*?.* (?P=pointer)\((?:.*\n)??.*!dbg (?P<location>!\d+)"
)


def class_hierarchy_targets(code: Listing) -> dict[Position, set[str]]:
    """The targets of each virtual call, by its caller, line and column."""
    tables = defaultdict(list)
    for contents, attachments in _TABLE.findall(code.text):
        slots = re.findall(r"(?<=[\[ ])ptr (?:null|inttoptr|@([\w.]+))", contents)
        for node in re.findall(r"!type (!\d+)", attachments):
            [(offset, type_name)] = re.findall(r"i64 (\d+), (.*)\}", code.node(node))
            tables[type_name].append(slots[int(offset) // _SLOT_BYTES :])
    targets = {}
    for body in _BODY.finditer(code.text):
        for call in _VIRTUAL_CALL.finditer(body[0]):
            symbols = {table[int(call["slot"])] for table in tables[call["type"]]} - {"__cxa_pure_virtual"}
            targets[name_of(body[1]), *code.position(call["location"])[1:]] = set(map(name_of, symbols))
    return targets
