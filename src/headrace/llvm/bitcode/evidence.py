"""Reads a module a second time, for the types of its source. Only queries need them, so loading leaves them out."""

import re

import numpy as np

from headrace.llvm.bitcode.bitstream import as_words, decode
from headrace.llvm.bitcode.debug import DEBUG_KIND, read_source
from headrace.llvm.bitcode.debug_types import DebugTypes
from headrace.llvm.bitcode.nodes import Nodes
from headrace.llvm.bitcode.records import Records, Tag
from headrace.llvm.bitcode.symbols import read_symbols
from headrace.llvm.bitcode.table import RowTable
from headrace.llvm.bitcode.types import Shape, Types
from headrace.llvm.code import Kind, Op
from headrace.llvm.source_types import VOID, Casts, Evidence, Layout, Typing
from headrace.ops.arrays import NONE, Mask, Words, starts_of, where
from headrace.ops.relations import distinct_values

_LINKED_MODULES = ("llvm-link", "ld-temp.o")
"""What `llvm-link` and link-time optimisation give as their output's source file."""
_AROUND_NAME = re.compile(r"^(struct|union|class)\.|\.\d+")
"""LLVM calls a struct `struct.tag`, and adds a number if that name is taken."""
_RETAINED_TYPES, _SUBPROGRAM_UNIT = 10, 12


def read_typing(content: bytes) -> Typing:
    """`content` is the bitcode of a `Unit`, so its faults outside the debug information were found before."""
    words = as_words(content)
    records = decode(words, len(content))
    table = RowTable(records, read_symbols(records, content))
    records, types, bodies = table.records, table.types, table.body_symbols
    source = read_source(records, content, words, table.op, table.of_record, bodies)

    nodes = Nodes(records)
    debug = DebugTypes(nodes, table.number.view(np.int64), source.strings.decoded)
    described, units = _descriptions(nodes, table), nodes.having(Tag.COMPILE_UNIT)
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
    layouts = [_layout(types, each, is_merged, range(len(debug.types.kind))) for each in used.tolist()]
    held = debug.of_variables(_holders(nodes, table))
    evidence = Evidence(debug.of_variables(described), held, layout, np.maximum(table.operand_counts, 1) - 1, unit)
    return Typing(
        debug.types, debug.members, debug.names, layouts, evidence, casts, len(units), _is_big_endian(records)
    )


def _is_big_endian(records: Records) -> bool:
    return "E" in "".join(records.texts(Tag.DATA_LAYOUT)).split("-")


def _descriptions(nodes: Nodes, table: RowTable) -> Words:
    """For each row, the record of the function or variable that it is the address of."""
    described = np.full(len(table.op) + 1, nodes.null, np.uint32)

    def describe(rows: Words, records: Words, expressions: Words) -> None:
        is_whole = _is_empty(nodes, expressions)
        # The first description of a row wins, as it does for the row's name.
        described[np.minimum(rows, len(table.op))[is_whole][::-1]] = records[is_whole][::-1]

    # A body's own attachments are pairs of a kind and a node. Those of an instruction start with its number.
    attached = nodes.having(Tag.ATTACHMENT)
    attached = attached[(nodes.field_count(attached) % 2 == 0) & (nodes.body_of(attached) >= 0)]
    attached = attached[nodes.field(attached, 0) == DEBUG_KIND]
    described[table.body_symbols[nodes.body_of(attached)]] = nodes.attached(attached, 1)

    attached = nodes.having(Tag.SYMBOL_ATTACHMENT)
    attached = attached[nodes.field(attached, 1) == DEBUG_KIND]
    records = nodes.attached(attached, 2)
    is_variable = nodes.tags[records] == Tag.VARIABLE_EXPRESSION.value
    describe(
        nodes.field(attached, 0).astype(np.uint32),
        np.where(is_variable, nodes.reference(records, 1), records),
        np.where(is_variable, nodes.reference(records, 2), nodes.null),
    )

    row_of_record = np.append(table.of_record, np.uint32(NONE))
    for tag, address in ((Tag.ASSIGN, 6), (Tag.DECLARE, 3)):
        records = nodes.having(tag)
        describe(
            row_of_record[nodes.attached(records, address)], nodes.attached(records, 1), nodes.attached(records, 2)
        )
    return described[:-1]


def _holders(nodes: Nodes, table: RowTable) -> Words:
    """For each row, the record of a variable that optimised code keeps in that value."""
    holders = np.full(len(table.op), nodes.null, np.uint32)
    records = nodes.having(Tag.VALUE)
    records = records[_is_empty(nodes, nodes.attached(records, 2)) & (nodes.body_of(records) >= 0)]
    # The record counts back from the next value, among the rows that give one.
    instructions = where((table.of_record != NONE) & (nodes.tags[:-1] != Tag.WRAPPED_VALUE.value))
    if len(records) and len(instructions):
        gives_value = (table.block == NONE) | (table.types.kind[table.type] != Kind.VOID)
        last_row = table.of_record[instructions[np.searchsorted(instructions, records) - 1]]
        position = starts_of(gives_value)[last_row + 1] - np.maximum(nodes.field(records, 3), 1)
        rows = where(gives_value)[position.clip(0)]
        is_own = rows >= table.bodies["first_row"][nodes.body_of(records)]
        holders[rows[is_own][::-1]] = nodes.attached(records[is_own], 1)[::-1]
    return holders


def _is_empty(nodes: Nodes, expressions: Words) -> Mask:
    """An expression with operations describes a part of a variable, or something computed from the value."""
    return nodes.field_count(expressions) <= 1


def _layout(types: Types, number: int, is_merged: bool, module_types: range) -> Layout:
    whole = element = types.entries[number]
    while element.shape == Shape.ARRAY:
        element = types.entries[element.element]
    name, members = types.names.get(number), []
    if name is not None:
        name = _AROUND_NAME.sub("", name).encode("latin-1").decode(errors="backslashreplace")
        for member, offset in types.members[whole.first_member : whole.first_member + whole.length]:
            members.append((offset, types.entries[member].stride, Kind(types.entries[member].kind)))
    return Layout(whole.stride, element.stride, element is not whole, name, frozenset(members), is_merged, module_types)
