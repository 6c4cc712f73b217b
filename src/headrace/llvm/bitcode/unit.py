"""One module as flat arrays, before its symbols are resolved."""

from collections.abc import Container
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from headrace.errors import LimitError
from headrace.llvm.bitcode.debug import Source, read_source
from headrace.llvm.bitcode.evidence import read_typing
from headrace.llvm.bitcode.records import Records, Tag
from headrace.llvm.bitcode.symbols import VARIABLE, Binding, Symbol, promises
from headrace.llvm.bitcode.table import RowTable
from headrace.llvm.code import Code, Functions, GlobalFlag, Op, Values
from headrace.llvm.mangling import Language, is_standard_file, source_name
from headrace.llvm.source_types import Typing
from headrace.ops.arrays import NONE, Words, lookup, ranges, starts_of, where
from headrace.ops.relations import is_among

MOST_VALUE_BYTES = 1 << 20
"""The analyses follow each word of a value apart. Compilers move large objects with `memcpy`, which has no limit."""
_LONGEST_TEXT = 4096
_INVARIANT_LOAD = 6
"""Its number among the kinds of metadata that LLVM fixes."""
_CXX_RUNTIME = ("__cxa_", "__dynamic_cast", "__gxx_personality", "__once_proxy", "__clang_call_terminate")
_CONSTANT, _DEFINED, _EXPORTED = GlobalFlag.CONSTANT.value, GlobalFlag.DEFINED.value, GlobalFlag.EXPORTED.value


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    code: Code
    """Its first rows are the symbols. Its `signatures` have a key for each type, and `constructors` holds rows."""
    symbols: list[Symbol]

    @cached_property
    def defines(self) -> frozenset[str]:
        """The symbols that it offers to other units."""
        return frozenset(symbol.name for symbol in self.symbols if symbol.binding >= Binding.WEAK)

    @cached_property
    def insists_on(self) -> frozenset[str]:
        """The symbols that no other unit of its program may define, unless weakly."""
        return frozenset(symbol.name for symbol in self.symbols if symbol.binding == Binding.STRONG)

    @cached_property
    def needs(self) -> list[str]:
        """The symbols that a linker would search an archive for."""
        return [symbol.name for symbol in self.symbols if symbol.binding in (Binding.REFERENCE, Binding.INLINE_COPY)]

    def hiding(self, names: Container[str]) -> "Unit":
        """The same unit, which keeps these symbols to itself."""
        symbols = [each._replace(binding=Binding.LOCAL) if each.name in names else each for each in self.symbols]
        return replace(self, symbols=symbols)


def build_unit(name: str, content: bytes, words: NDArray[np.uint64], records: Records, symbols: list[Symbol]) -> Unit:
    table = RowTable(records, symbols)
    reach, operands, initializers = table.measure()
    source = read_source(table, content, words)
    typing = read_typing(table, source)
    types, functions = table.types, _functions(table, source, typing)
    unnamed = [row for row in where(source.name[: len(symbols)] == NONE).tolist() if not symbols[row].is_anonymous]
    source.name[unnamed] = len(source.names) + np.arange(len(unnamed))
    names = source.names + [symbols[row].name for row in unnamed]

    op = table.op
    names_type = (op == Op.ADDRESS.value) | (op == Op.LOCAL.value)
    detail = np.where(names_type, np.asarray(reach.decayed_size), table.detail)
    detail[: len(symbols)] = [_flags(symbol) for symbol in symbols]
    detail[functions.value] = np.arange(len(functions))
    detail[_invariant_loads(table)] = 1
    function = table.over_bodies(where(functions.is_defined))
    function[(table.block == NONE) & (op != Op.PARAMETER.value)] = NONE
    values = Values(
        op=op,
        opcode=table.opcode,
        detail=detail,
        number=table.number.view(np.int64),
        operands=operands,
        kind=types.kind.take(table.type),
        size=types.size.take(table.type),
        stride=np.asarray(reach.stride),
        span=np.asarray(reach.span),
        index_bytes=np.asarray(reach.index_bytes),
        field=np.asarray(reach.field),
        room=np.asarray(reach.room),
        element_size=np.asarray(reach.element_size),
        function=function,
        block=table.block,
        name=source.name,
        file=source.file,
        line=source.line,
        column=source.column,
    )
    if types.size.max() > MOST_VALUE_BYTES:
        _check_value_sizes(name, values)
    lists = [row for row, symbol in enumerate(symbols) if symbol.lists_constructors]
    constructors = initializers.value[is_among(initializers.owner, np.array(lists, np.uint32))]
    pointer_size, _ = types.layout.pointer(0)
    edges = table.edges, table.case_edges, table.case_values
    parts = values, functions, initializers, *edges, constructors, names, source.files, pointer_size
    sections = {row: symbol.section for row, symbol in enumerate(symbols) if symbol.section}
    code = Code(*parts, _texts(table), sections, [each.identity for each in types.entries], typing)
    return Unit(name, code, symbols)


def _functions(table: RowTable, source: Source, typing: Typing) -> Functions:
    rows = [row for row, symbol in enumerate(table.symbols) if symbol.is_function]
    symbols = [table.symbols[row] for row in rows]
    is_defined = np.array([symbol.is_defined for symbol in symbols], np.bool_)
    # Bodies follow one another, so a declaration's empty one lies where the last ended.
    bodies_before = starts_of(is_defined)
    bounds = np.append(np.uint32(table.shared_count), table.bodies["end_row"])[bodies_before]
    unit = lookup(typing.evidence.unit, np.where(is_defined, bounds[:-1], np.uint32(NONE)), NONE)
    language = lookup(np.array(typing.languages, np.uint8), unit, Language.C)
    # A specialisation of `std::hash` is the program's own, so the file counts for more than the name.
    file = source.file[rows]
    is_library = lookup(np.array(list(map(is_standard_file, source.files))), file, False) != 0
    if set(typing.languages) == {Language.RUST}:
        # What rustc adds by itself, such as the C `main`, has no source.
        is_added = is_defined & (unit == NONE)
        language[is_added], is_library[is_added] = Language.RUST, True
    for function, symbol in enumerate(symbols):
        if symbol.name.startswith(_CXX_RUNTIME) and Language.CXX in typing.languages:
            language[function], is_library[function] = Language.CXX, True
        if not (language[function] and unit[function] != NONE) and (name := source_name(symbol.name)):
            language[function], is_library[function] = name.language, is_library[function] or name.is_standard
    return Functions(
        symbols=[symbol.name for symbol in symbols],
        value=np.array(rows, np.uint32),
        is_defined=is_defined,
        is_exported=np.array([symbol.is_exported for symbol in symbols], np.bool_),
        language=language,
        is_library=is_library & (language != Language.C),
        promises=promises(table.records).take([each.attributes for each in symbols], mode="clip").astype(np.uint8),
        signature=np.array([symbol.type for symbol in symbols], np.uint32),
        parameter_count=np.array([table.types.function(symbol.type).length for symbol in symbols], np.uint32),
        body_starts=bounds[:-1],
        body_ends=bounds[1:],
        block_starts=np.append(np.uint32(0), table.bodies["end_block"])[bodies_before],
    )


def _invariant_loads(table: RowTable) -> Words:
    """An attachment has the number of an instruction within its body, and then pairs of a kind and a node."""
    records, instructions = table.records, where(table.block != NONE)
    attached = where((records.tags == Tag.ATTACHMENT.value) & (np.diff(records.starts) % 2 == 1))
    pair, record = ranges(np.zeros_like(attached), np.diff(records.starts)[attached] // 2)
    attached = attached[record[records.fields[records.starts[attached[record]] + 1 + 2 * pair] == _INVARIANT_LOAD]]
    bodies = where(records.tags == Tag.BODY.value).searchsorted(attached) - 1
    numbers = records.fields[records.starts[attached]].clip(0, NONE).astype(np.int64)
    rows: Words = instructions.take(instructions.searchsorted(table.bodies["first_row"][bodies]) + numbers, mode="clip")
    return rows.compress(table.op[rows] == Op.LOAD.value)


def _check_value_sizes(name: str, values: Values) -> None:
    is_instruction = values.block != NONE
    operands = values.operands.values[np.repeat(is_instruction, values.operands.counts)]
    if max(values.size[chosen].max(initial=0) for chosen in (is_instruction, operands)) > MOST_VALUE_BYTES:
        raise LimitError(
            f"{name} has an instruction on a value past the limit of {MOST_VALUE_BYTES >> 20} MiB. "
            "Copy it with `memcpy`, or leave the file out with --exclude."
        )


def _flags(symbol: Symbol) -> int:
    flags = symbol.is_constant * _CONSTANT | symbol.is_defined * _DEFINED | symbol.is_exported * _EXPORTED
    return flags if symbol.tag == VARIABLE else 0


def _texts(table: RowTable) -> dict[int, bytes]:
    records, symbols, tags = table.records, table.symbols, table.records.tags
    arrays = where((tags == Tag.C_STRING.value) | (tags == Tag.STRING.value) | (tags == Tag.DATA.value))
    arrays = arrays[records.starts[arrays + 1] - records.starts[arrays] <= _LONGEST_TEXT]
    record_of = np.full(len(table.op), NONE, np.uint32)
    record_of[table.of_record[arrays]] = arrays
    values = np.array([symbol.target if symbol.is_constant else NONE for symbol in symbols], np.uint32)
    record = lookup(record_of, values, NONE)
    owner = where(record != NONE)
    firsts, ends = records.starts[record[owner]].tolist(), records.starts[record[owner] + 1].tolist()
    # The module's constants come early in the file, so this is a small part of the fields.
    characters = np.minimum(records.fields[: max(ends, default=0)], 255).astype(np.uint8).tobytes()
    return {row: characters[first:end] for row, first, end in zip(owner.tolist(), firsts, ends, strict=True)}
