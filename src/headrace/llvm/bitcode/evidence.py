"""The types of a module's source, and what its debug information says of the type of each value."""

import re

import numpy as np

from headrace.llvm.bitcode.debug import EXPRESSION, VARIABLE, Source
from headrace.llvm.bitcode.debug_types import DebugTypes
from headrace.llvm.bitcode.nodes import Nodes
from headrace.llvm.bitcode.records import Tag
from headrace.llvm.bitcode.table import RowTable
from headrace.llvm.bitcode.types import Shape, Types
from headrace.llvm.code import Kind, Op
from headrace.llvm.mangling import Language
from headrace.llvm.source_types import VOID, Casts, Evidence, Layout, Typing
from headrace.ops.arrays import NONE, Words, starts_of, where
from headrace.ops.relations import distinct_values

_LINKED_MODULES = ("llvm-link", "ld-temp.o")
"""What `llvm-link` and link-time optimisation give as their output's source file."""
_AROUND_NAME = re.compile(r"^(struct|union|class)\.|\.\d+")
"""LLVM calls a struct `struct.tag`, and adds a number if that name is taken."""
_LANGUAGE, _RETAINED_TYPES, _SUBPROGRAM_UNIT = 1, 10, 12
_LANGUAGES = {0x1C: Language.RUST, **dict.fromkeys((0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B), Language.CXX)}
"""By the codes of the DWARF standard."""


def read_typing(table: RowTable, source: Source) -> Typing:
    records, types, bodies = table.records, table.types, table.body_symbols
    nodes = Nodes(records)
    debug = DebugTypes(nodes, table.number.view(np.int64), source.strings)
    described, units = np.minimum(source.declaration, nodes.null), nodes.having(Tag.COMPILE_UNIT)
    position, retained = nodes.items(nodes.reference(units, _RETAINED_TYPES))
    structs = debug.struct_under(retained)
    casts = Casts(position[structs != VOID], structs[structs != VOID])

    unit_of = np.full(len(nodes.tags), NONE, np.uint32)
    unit_of[units] = np.arange(len(units))
    unit = table.over_bodies(unit_of[nodes.reference(described[bodies], _SUBPROGRAM_UNIT)])

    is_merged = len(units) > 1 or "".join(records.texts(Tag.SOURCE_FILE)) in _LINKED_MODULES
    rows = where(((table.op == Op.ADDRESS) | (table.op == Op.LOCAL)) & (table.detail < len(types.entries)))
    used, layout = distinct_values(table.detail[rows]), np.full(len(table.op), NONE, np.uint32)
    layout[rows] = np.searchsorted(used, table.detail[rows])
    layouts = [_layout(types, each, is_merged) for each in used.tolist()]
    held = debug.of_variables(_holders(nodes, table))
    evidence = Evidence(debug.of_variables(described), held, layout, np.maximum(table.operand_counts, 1) - 1, unit)
    languages = [_LANGUAGES.get(each, Language.C) for each in nodes.field(units, _LANGUAGE).tolist()]
    is_big_endian = "E" in "".join(records.texts(Tag.DATA_LAYOUT)).split("-")
    return Typing(debug.types, debug.members, debug.names, layouts, evidence, casts, languages, is_big_endian)


def _holders(nodes: Nodes, table: RowTable) -> Words:
    """For each row, the record of a variable that optimised code keeps in that value."""
    holders = np.full(len(table.op), nodes.null, np.uint32)
    records = nodes.having(Tag.VALUE)
    # An expression with operations describes a part of a variable, or something computed from the value.
    records = records[(nodes.field_count(nodes.attached(records, EXPRESSION)) <= 1) & (nodes.body_of(records) >= 0)]
    # The record counts back from the next value, among the rows that give one.
    instructions = where((table.of_record != NONE) & (nodes.tags[:-1] != Tag.WRAPPED_VALUE.value))
    if len(records) and len(instructions):
        gives_value = (table.block == NONE) | (table.types.kind[table.type] != Kind.VOID)
        last_row = table.of_record[instructions[np.searchsorted(instructions, records) - 1]]
        position = starts_of(gives_value)[last_row + 1] - np.maximum(nodes.field(records, 3), 1)
        rows = where(gives_value)[position.clip(0)]
        is_own = rows >= table.bodies["first_row"][nodes.body_of(records)]
        holders[rows[is_own][::-1]] = nodes.attached(records[is_own], VARIABLE)[::-1]
    return holders


def _layout(types: Types, number: int, is_merged: bool) -> Layout:
    entry = element = types.entries[number]
    while element.shape == Shape.ARRAY:
        element = types.entries[element.element]
    name, members = types.names.get(number), []
    if name is not None:
        name = _AROUND_NAME.sub("", name).encode("latin-1").decode(errors="backslashreplace")
        for member, offset in types.members[entry.first_member : entry.first_member + entry.length]:
            members.append((offset, types.entries[member].stride, Kind(types.entries[member].kind)))
    return Layout(entry.stride, element.stride, element is not entry, name, frozenset(members), is_merged)
