"""Source names and places, from a module's debug information. What is missing or damaged there is left blank."""

import os
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.llvm.bitcode.bitstream import variable
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Stream, Tag, UnreadableError
from headrace.llvm.bitcode.table import RowTable
from headrace.llvm.code import Op
from headrace.ops.arrays import NONE, Words, mask_of

UNNUMBERED = sum(1 << code for code in (4, 6, 10, 36, 38, 39))
"""The codes of the metadata records that are not nodes: names, kinds, attachments and indexes."""
IS_STRING = 1 << 31
DEBUG_KIND = 0
ARTIFICIAL = 1 << 6
DEEPEST_WRAPPER = 8
_LONGEST_TEXT = 4096

# The positions of fields in metadata records, which LLVM's BitcodeWriter.cpp defines.
NAME, LOCAL_FILE, LOCAL_LINE, SYMBOL_FILE, SYMBOL_LINE, FUNCTION_FLAGS, BLOCK_FILE = 2, 3, 4, 4, 5, 11, 2
LINE, COLUMN, SCOPE, INLINED_AT = 1, 2, 3, 4
VARIABLE, EXPRESSION = 1, 2


@hr.struct
class Metadata:
    nodes: hr.Out[hr.u32]
    """By a node's number plus one: its record, or `IS_STRING` and its number among all strings. The first is `NONE`."""
    string_starts: hr.Out[hr.u32]
    string_ends: hr.Out[hr.u32]
    """Into the file."""

    @hr.method
    def string(self, number: hr.u32) -> hr.u32:
        return self.nodes[number] - IS_STRING if IS_STRING <= self.nodes[number] < NONE else NONE


@hr.struct
class SourceColumns:
    """Per row. A name is the number of a string, and a file is a record."""

    name: hr.Out[hr.u32]
    file: hr.Out[hr.u32]
    line: hr.Out[hr.u32]
    column: hr.Out[hr.u32]
    declaration: hr.Out[hr.u32]
    """The record of the function or variable that the row is the address of."""


@hr.record
class FilePath:
    """The numbers of two strings."""

    name: hr.u32
    folder: hr.u32


@hr.func
def add_strings(
    stream: Stream, metadata: Metadata, words: hr.In[hr.u64], record: hr.u32, node: hr.u32, string: hr.u32
) -> hr.u32:
    """The record's blob holds all the lengths and then all the text. Gives their count."""
    start = stream.starts[record]
    count, blob = stream.word(start), stream.word(start + 2)
    position, text = 8 * blob, blob + stream.word(start + 1)
    for each in range(count):
        length, position = variable(words, position, 6)
        metadata.nodes[node + each] = IS_STRING + string + each
        metadata.string_starts[string + each] = text
        text += hr.u32(length)
        metadata.string_ends[string + each] = text
    return count


@hr.func
def read_location(stream: Stream, metadata: Metadata, record: hr.u32) -> tuple[hr.u32, hr.u32, hr.u32]:
    """The file, line and column of a `LOCATION` record."""
    line, column = stream.field(record, 0), stream.field(record, 1)
    scope, call = metadata.nodes[stream.field(record, 2)], metadata.nodes[stream.field(record, 3)]
    # An artificial function, such as glibc's fortified `strcpy`, asks to be shown at its call.
    for _ in range(DEEPEST_WRAPPER):
        is_function = stream.tags[scope] == Tag.SUBPROGRAM
        if call == NONE or not is_function or stream.field(scope, FUNCTION_FLAGS) & ARTIFICIAL == 0:
            break
        line, column = stream.field(call, LINE), stream.field(call, COLUMN)
        scope, call = metadata.nodes[stream.field(call, SCOPE) + 1], metadata.nodes[stream.field(call, INLINED_AT)]
    file = stream.field(scope, SYMBOL_FILE if stream.tags[scope] == Tag.SUBPROGRAM else BLOCK_FILE)
    return metadata.nodes[file], line, column


@hr.func
def declare(stream: Stream, places: SourceColumns, row: hr.u32, declaration: hr.u32, expression: hr.u32) -> None:
    """The first declaration wins. One whose expression has operations is of only a part of the variable."""
    is_partial = expression < len(stream.tags) and stream.starts[expression + 1] - stream.starts[expression] > 1
    if row < len(places.declaration) and places.declaration[row] == NONE and not is_partial:
        places.declaration[row] = declaration


@hr.func
def place_symbol(stream: Stream, metadata: Metadata, places: SourceColumns, row: hr.u32, declaration: hr.u32) -> None:
    expression = NONE
    if stream.tags[declaration] == Tag.VARIABLE_EXPRESSION:
        expression = metadata.nodes[stream.field(declaration, EXPRESSION)]
        declaration = metadata.nodes[stream.field(declaration, VARIABLE)]
    declare(stream, places, row, declaration, expression)
    places.name[row] = metadata.string(stream.field(declaration, NAME))
    places.file[row] = metadata.nodes[stream.field(declaration, SYMBOL_FILE)]
    places.line[row] = stream.field(declaration, SYMBOL_LINE)


@hr.kernel
def read_places(
    stream: Stream,
    metadata: Metadata,
    words: hr.In[hr.u64],
    ops: hr.In[hr.u8],
    row_of_record: hr.In[hr.u32],
    body_symbols: hr.In[hr.u32],
    places: SourceColumns,
    paths: hr.Out[FilePath],
) -> None:
    """One invocation reads the whole module. `paths` gets the name and the folder of each record of a file."""
    node, outside_nodes, strings, body, last_row, file, line, column = 1, 1, 0, 0, 0, NONE, 0, 0
    for record in range(len(stream.tags)):
        tag, start = stream.tags[record], stream.starts[record]
        if tag == Tag.LOCATION or tag == Tag.LOCATION_AGAIN:
            if tag == Tag.LOCATION:
                file, line, column = read_location(stream, metadata, record)
            if places.name[last_row] == NONE:
                places.file[last_row], places.line[last_row], places.column[last_row] = file, line, column
        elif tag == Tag.DECLARE or tag == Tag.ASSIGN:
            wrapped = metadata.nodes[stream.word(start + (3 if tag == Tag.DECLARE else 6)) + 1]
            row = row_of_record[wrapped] if wrapped < len(row_of_record) else NONE
            local = metadata.nodes[stream.field(record, VARIABLE) + 1]
            declare(stream, places, row, local, metadata.nodes[stream.field(record, EXPRESSION) + 1])
            if row != NONE and ops[row] == Op.LOCAL and places.name[row] == NONE:
                places.name[row] = metadata.string(stream.field(local, NAME))
                places.file[row] = metadata.nodes[stream.field(local, LOCAL_FILE)]
                places.line[row] = stream.field(local, LOCAL_LINE)
                places.column[row] = stream.field(metadata.nodes[stream.word(start) + 1], COLUMN)
        elif tag == Tag.SYMBOL_ATTACHMENT or tag == Tag.ATTACHMENT:
            # Pairs of a kind and a node follow the symbol or instruction. A body's own record has pairs alone.
            end = stream.starts[record + 1]
            first = start + (end - start) % 2
            if tag == Tag.ATTACHMENT and first != start:
                continue
            row = body_symbols[body] if tag == Tag.ATTACHMENT else stream.word(start)
            if first < end and stream.word(first) == DEBUG_KIND:
                place_symbol(stream, metadata, places, row, metadata.nodes[stream.word(first + 1) + 1])
        elif tag == Tag.STRINGS:
            count = add_strings(stream, metadata, words, record, node, strings)
            node += count
            strings += count
        elif tag >> CODE_BITS == Block.METADATA:
            if tag & END != END and (tag & END >= 64 or hr.u64(UNNUMBERED) >> (tag & END) & 1 == 0):
                metadata.nodes[node] = record
                node += 1
            # Strings come before the nodes that use them.
            if tag == Tag.FILE:
                paths[record].name = metadata.string(stream.word(start + 1))
                paths[record].folder = metadata.string(stream.word(start + 2))
        elif tag == Tag.BODY:
            outside_nodes = node
        elif tag == Tag.BODY_END:
            node, body = outside_nodes, body + 1
        elif row_of_record[record] != NONE:
            last_row = row_of_record[record]


@dataclass(frozen=True)
class Strings:
    """Where each string lies in the file. The last is empty, and stands for any number past the others."""

    content: bytes
    starts: Words
    ends: Words

    def raw(self, strings: Words) -> list[bytes]:
        strings = np.minimum(strings, len(self.starts) - 1)
        bounds = zip(self.starts[strings].tolist(), self.ends[strings].tolist(), strict=True)
        return [self.content[start : min(end, start + _LONGEST_TEXT)] for start, end in bounds]

    def initials(self, strings: Words) -> NDArray[np.uint8]:
        """The first byte of each, or 0."""
        strings = np.minimum(strings, len(self.starts) - 1)
        first = np.frombuffer(self.content, np.uint8).take(self.starts[strings], mode="clip")
        return np.where(self.starts[strings] < self.ends[strings], first, np.uint8(0))

    def decoded(self, strings: Words) -> list[str]:
        return [text.decode(errors="backslashreplace") for text in self.raw(strings)]


@dataclass(frozen=True)
class Source:
    """The columns of `Values` with these names, and the lists that they index."""

    name: Words
    file: Words
    line: Words
    column: Words
    names: list[str]
    files: list[str]
    strings: Strings
    declaration: Words
    """As in `SourceColumns`."""


def read_source(table: RowTable, content: bytes, words: NDArray[np.uint64]) -> Source:
    records, tags, ops = table.records, table.records.tags, table.op
    string_count = int(records.first_fields(Tag.STRINGS).sum(dtype=np.float64))
    # A string's length alone takes six bits.
    if string_count > 2 * len(content):
        raise UnreadableError("its debug information is damaged")
    nodes = np.full(1 + string_count + np.count_nonzero(tags >> CODE_BITS == Block.METADATA.value), NONE, np.uint32)
    starts, ends = np.zeros(string_count + 1, np.uint32), np.zeros(string_count + 1, np.uint32)
    name, file = np.full(len(ops), NONE, np.uint32), np.full(len(ops), NONE, np.uint32)
    line, column = np.zeros(len(ops), np.uint32), np.zeros(len(ops), np.uint32)
    paths = np.empty(len(tags), FilePath)
    declaration = np.full(len(ops), NONE, np.uint32)
    metadata, places = Metadata(nodes, starts, ends), SourceColumns(name, file, line, column, declaration)
    arguments = records.stream, metadata, words, ops, table.of_record, table.body_symbols, places, paths
    read_places.launch(*arguments, threads=1, device="cpu")

    strings = Strings(content, starts, ends)
    used, name = _renumber(name, np.ones(string_count, np.bool_))
    file_records, file = _renumber(file, tags == Tag.FILE.value)
    # The analyses take a line to mean that there is a file.
    line[file == NONE] = 0
    folders, file_names = (strings.raw(paths[part][file_records]) for part in ("folder", "name"))
    files = [os.fsdecode(os.path.normpath(os.path.join(*parts))) for parts in zip(folders, file_names, strict=True)]
    return Source(name, file, line, column, strings.decoded(used), files, strings, declaration)


def _renumber(column: Words, is_allowed: NDArray[np.bool_]) -> tuple[Words, Words]:
    """The allowed numbers that the column holds, and the column as positions among those, or `NONE`."""
    column = np.minimum(column, len(is_allowed))
    used = np.flatnonzero(mask_of(column, len(is_allowed) + 1)[:-1] & is_allowed).astype(np.uint32)
    positions = np.full(len(is_allowed) + 1, NONE, np.uint32)
    positions[used] = np.arange(len(used))
    return used, positions[column]
