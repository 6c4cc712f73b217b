"""One module as flat arrays, before its symbols are resolved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from headrace.errors import LimitError
from headrace.llvm.bitcode.debug import read_source
from headrace.llvm.bitcode.records import Block, Records, Tag, UnreadableError, tag
from headrace.llvm.bitcode.symbols import ALIAS, FUNCTION, IFUNC, VARIABLE, Binding, Symbol
from headrace.llvm.bitcode.table import RowTable, shared_count
from headrace.llvm.bitcode.types import Shape, Types, read_types
from headrace.llvm.code import LONGEST_TEXT, Code, Functions, GlobalFlag, Initializers, Op, Texts, Values
from headrace.llvm.opcodes import Opcode
from headrace.ops.arrays import NONE, Words, owners, starts_of, where

MOST_VALUE_BYTES = 1 << 20
"""The analyses follow each word of a value apart. Compilers move large objects with `memcpy`, which has no limit."""
_CONSTANT, _DEFINED, _EXPORTED = GlobalFlag.CONSTANT.value, GlobalFlag.DEFINED.value, GlobalFlag.EXPORTED.value


@dataclass(frozen=True, eq=False)
class Unit:
    name: str
    code: Code
    """Its first rows are the symbols. A signature is an index into `signatures`, and `constructors` holds rows."""
    symbols: list[Symbol]
    signatures: list[int]
    """Hashes, which are the same in every unit."""

    @cached_property
    def defines(self) -> frozenset[str]:
        """The symbols that it offers to other units."""
        return frozenset(symbol.name for symbol in self.symbols if symbol.binding >= Binding.WEAK)

    @cached_property
    def needs(self) -> list[str]:
        """The symbols that a linker would search an archive for."""
        return [symbol.name for symbol in self.symbols if symbol.binding in (Binding.REFERENCE, Binding.INLINE_COPY)]


def build_unit(name: str, content: bytes, words: NDArray[np.uint64], records: Records, symbols: list[Symbol]) -> Unit:
    types = read_types(records)
    records = with_ifunc_bodies(records, symbols, types)
    function_rows = [row for row, symbol in enumerate(symbols) if symbol.tag in (FUNCTION, IFUNC)]
    functions = [symbols[row] for row in function_rows]
    function_types = [types.function(symbol.type) for symbol in functions]
    is_defined = np.array([symbol.is_defined for symbol in functions], np.bool_)
    value = np.array(function_rows, np.uint32)
    signature = np.array([symbol.type for symbol in functions], np.uint32)
    parameter_count = np.array([each.length for each in function_types], np.uint32)

    table = RowTable(records, symbols, types, signature[is_defined], int(parameter_count[is_defined].sum()))
    stride, span, field = table.measure()
    operands, initializers = table.flatten(stride)
    source = read_source(records, content, words, table.op, table.of_record, value[is_defined])
    unnamed = [row for row in where(source.name[: len(symbols)] == NONE).tolist() if not symbols[row].is_anonymous]
    source.name[unnamed] = len(source.names) + np.arange(len(unnamed))
    names = source.names + [symbols[row].name for row in unnamed]

    op, detail = table.op, table.detail
    indexed = detail[table.stays]
    detail[(op == Op.ADDRESS.value) | (op == Op.LOCAL.value)] = 0
    detail[table.stays] = np.where(types.table.shape[indexed] == Shape.ARRAY, types.table.stride[indexed], 1).clip(1)
    detail[: len(symbols)] = [_flags(symbol) for symbol in symbols]
    detail[value] = np.arange(len(value))
    function = np.full(len(op), NONE, np.uint32)
    function[table.shared_count : -1] = np.repeat(where(is_defined), table.body_ends - table.body_starts)
    function[(table.block == NONE) & (op != Op.PARAMETER.value)] = NONE
    # Bodies follow one another, so a declaration's empty one lies where the last ended.
    bodies_before = starts_of(is_defined)
    bounds = np.append(np.uint32(table.shared_count), table.body_ends)[bodies_before]
    code = Code(
        Values(
            op=op,
            opcode=table.opcode,
            detail=detail,
            number=table.number.view(np.int64),
            operands=operands,
            kind=types.kind[table.type],
            size=types.size[table.type],
            stride=stride,
            span=span,
            field=field,
            function=function,
            block=table.block,
            name=source.name,
            file=source.file,
            line=source.line,
            column=source.column,
        ),
        Functions(
            symbols=[symbol.name for symbol in functions],
            value=value,
            is_defined=is_defined,
            is_exported=np.array([symbol.is_exported for symbol in functions], np.bool_),
            is_variadic=np.array([each.is_variadic for each in function_types], np.bool_),
            signature=signature,
            parameter_count=parameter_count,
            body_starts=bounds[:-1],
            body_ends=bounds[1:],
            block_starts=np.append(np.uint32(0), table.block_ends)[bodies_before],
        ),
        initializers,
        table.edges,
        _constructor_rows(symbols, initializers),
        names,
        source.files,
        types.pointer_size,
        _texts(records, symbols, table),
        [content],
        np.ones(len(op), np.bool_),
    )
    if types.size.max() > MOST_VALUE_BYTES:
        _check_value_sizes(name, code.values)
    return Unit(name, code, symbols, [each.identity for each in types.entries])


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


def _texts(records: Records, symbols: list[Symbol], table: RowTable) -> Texts:
    tags = records.tags
    arrays = where((tags == Tag.C_STRING.value) | (tags == Tag.STRING.value) | (tags == Tag.DATA.value))
    arrays = arrays[records.starts[arrays + 1] - records.starts[arrays] <= LONGEST_TEXT]
    record_of = np.full(len(table.op) + 1, NONE, np.uint32)
    record_of[table.of_record[arrays]] = arrays
    values = np.array([symbol.target if symbol.is_constant else NONE for symbol in symbols], np.uint32)
    record = record_of.take(values, mode="clip")
    owner = where(record != NONE)
    first, length = records.starts[record[owner]], records.starts[record[owner] + 1] - records.starts[record[owner]]
    starts = starts_of(length, "characters")
    text = owners(starts)
    fields = records.fields[first[text] + np.arange(len(text)) - starts[text]]
    return Texts(owner, starts[:-1], length, np.minimum(fields, 255).astype(np.uint8))


def _constructor_rows(symbols: list[Symbol], initializers: Initializers) -> Words:
    lists = [row for row, symbol in enumerate(symbols) if symbol.lists_constructors]
    return initializers.value[np.isin(initializers.owner, lists)] if lists else np.empty(0, np.uint32)


def with_ifunc_bodies(records: Records, symbols: list[Symbol], types: Types) -> Records:
    """An ifunc becomes a function that calls its resolver, and then calls what that returned."""
    more: list[tuple[int, list[int]]] = []
    call, leave = tag(Block.FUNCTION, Opcode.CALL), tag(Block.FUNCTION, Opcode.RET)
    for symbol in symbols:
        if symbol.tag != IFUNC:
            continue
        resolver = symbols[symbol.target] if symbol.target < len(symbols) else symbol
        if resolver.tag not in (FUNCTION, ALIAS):
            raise UnreadableError(f"the ifunc `{symbol.name}` has no resolver")
        own = types.function(symbol.type)
        # Operands count back from the next value. A resolver's own arguments come from the loader.
        to_resolver = shared_count(records, symbols) + own.length - symbol.target
        more += [
            (Tag.BODY, [1]),
            (call, [0, 0, resolver.type, *[to_resolver] * (1 + types.function(resolver.type).length)]),
            (call, [0, 0, symbol.type, 1, *range(own.length + 1, 1, -1)]),
            (leave, [1] if types.kind[own.element] else []),
            (Tag.BODY_END, []),
        ]
    return records.extended(more) if more else records
