"""Makes room for a module's rows, runs the kernels that fill them, and checks what they report."""

import numpy as np

from headrace import lang as hr
from headrace.llvm.bitcode.addresses import Operands, Part, Reach, flatten_initializers, measure_addresses
from headrace.llvm.bitcode.forms import FORMS, Role
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Records, Tag, UnreadableError, tag
from headrace.llvm.bitcode.symbols import ALIAS, FUNCTION, IFUNC, VARIABLE, Symbol, by_value_masks
from headrace.llvm.bitcode.types import Types
from headrace.llvm.bitcode.values import Bodies, Body, Case, Module, Rows, read_values
from headrace.llvm.code import Initializers, Op
from headrace.llvm.opcodes import Opcode
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import Multimap

_ROLES = FORMS["role"].copy()
_SYMBOL_OPS = {VARIABLE: Op.GLOBAL.value, ALIAS: Op.MIX.value}
"""An alias's row lasts only until it is linked."""
_MOST_PARAMETERS_PER_RECORD = 256


class RowTable:
    """The arrays of `Rows` and `Bodies`, filled."""

    def __init__(self, records: Records, symbols: list[Symbol]) -> None:
        self.symbols, self.types = symbols, Types(records)
        self.shared_count = _shared_count(records, symbols)
        self.records = _with_ifunc_bodies(records, symbols, self.types, self.shared_count)
        defined = [row for row, symbol in enumerate(symbols) if symbol.is_function and symbol.is_defined]
        self.body_symbols = np.array(defined, np.uint32)
        """The row of each body's function."""
        body_types = [symbols[row].type for row in defined]
        parameter_count = sum(self.types.function(each).length for each in body_types)
        roles = _ROLES.take(self.records.tags)
        self._check(roles == Role.UNKNOWN.value, parameter_count)
        self._allocate(len(symbols) + parameter_count + int(np.count_nonzero(roles)) + 1)
        self._read(np.array(body_types, np.uint32), int(np.count_nonzero(roles == Role.TERMINATOR.value)))

    @property
    def operand_counts(self) -> Words:
        """With the constant indices that `measure` drops."""
        return np.diff(self._starts)

    def over_bodies(self, per_body: Words) -> Words:
        """For each row, the item of the body that holds it, or `NONE`."""
        per_row = np.full(len(self.op), NONE, np.uint32)
        per_row[self.shared_count : -1] = np.repeat(per_body, self.bodies["end_row"] - self.bodies["first_row"])
        return per_row

    def measure(self) -> tuple[Reach, Multimap, Initializers]:
        """Fills in the offsets and sizes, and gives the other columns of addresses, the operands and initializers."""
        count, result = len(self.op), np.zeros(1, np.uint32)
        stride, span, index_bytes, *sizes = (np.zeros(count, np.uint32) for _ in range(6))
        reach = Reach(stride, span, index_bytes, np.full(count, NONE, np.uint32), np.zeros(count, np.uint8), *sizes)
        starts, operands = np.zeros(count + 1, np.uint32), np.empty(self._starts[-1], np.uint32)
        is_used = np.zeros(count, np.bool_)
        kept = Operands(starts, operands, is_used.view(np.uint8))
        measure_addresses.launch(self.types.table, self._rows, reach, kept, result, threads=1, device="cpu")
        if not result[0]:
            raise UnreadableError("an address does not fit its type")
        # A virtual table is long, but only ever indexed by constants.
        is_exact = np.zeros(count, np.bool_)
        is_exact[: len(self.symbols)] = [symbol.is_virtual_table for symbol in self.symbols]
        rows = where((self.op == Op.ADDRESS.value) & (index_bytes != NONE) & (stride != 0))
        rows = rows[is_exact[operands[starts[rows]]]]
        self.number[rows] += index_bytes[rows]
        stride[rows] = span[rows] = index_bytes[rows] = 0
        return reach, Multimap(starts, operands[: starts[-1]]), self._initializers(where(is_used), is_exact)

    def _initializers(self, aggregates: Words, is_exact: Mask) -> Initializers:
        variables = [row for row, symbol in enumerate(self.symbols) if symbol.tag == VARIABLE and symbol.is_defined]
        roots = np.append(np.array(variables, np.uint32), aggregates)
        values = np.append(np.array([self.symbols[row].target for row in variables], np.uint32), aggregates)
        member_count = int(self.operand_counts[self.op == Op.AGGREGATE.value].sum())
        stack = np.empty(member_count + 1, Part)
        found = hr.Vector(Part, member_count + len(roots), "addresses in initial values")
        for _ in hr.retrying(found):
            result = np.zeros(1, np.uint32)
            arguments = (
                self.types.table,
                self._rows,
                roots,
                values,
                is_exact[roots].view(np.uint8),
                stack,
                found,
                result,
            )
            flatten_initializers.launch(*arguments, threads=1, device="cpu")
            if not result[0]:
                raise UnreadableError("an initial value is damaged, or has too many members")
        return Initializers(**{name: found.numpy()[name].copy() for name in Initializers.__annotations__})

    def _check(self, is_unknown: Mask, parameter_count: int) -> None:
        tags, symbols = self.records.tags, self.symbols
        if is_unknown.any():
            raise UnreadableError(f"{_describe(int(tags[is_unknown.argmax()]))} is of no kind that Headrace knows")
        starts, ends = (np.count_nonzero(tags == each.value) for each in (Tag.BODY, Tag.BODY_END))
        if not starts == ends == len(self.body_symbols) or parameter_count > _MOST_PARAMETERS_PER_RECORD * len(tags):
            raise UnreadableError("its function bodies do not match its functions")
        last_named = max((each.target for each in symbols if each.is_defined and each.tag != FUNCTION), default=-1)
        if last_named >= self.shared_count or max((each.type for each in symbols), default=-1) >= len(self.types.kind):
            raise UnreadableError("its table of symbols is damaged")

    def _allocate(self, count: int) -> None:
        """The first rows are the symbols."""
        symbols, types = self.symbols, self.types.table
        self.op, self.opcode = np.full(count, Op.OTHER_CONSTANT.value, np.uint8), np.zeros(count, np.uint8)
        self.op[: len(symbols)] = [_SYMBOL_OPS.get(symbol.tag, Op.FUNCTION) for symbol in symbols]
        self.detail, self.number = np.zeros(count, np.uint32), np.zeros(count, np.uint64)
        self.detail[: len(symbols)] = [symbol.type for symbol in symbols]
        self.type, self.block = np.full(count, types.pointer, np.uint32), np.full(count, NONE, np.uint32)
        self.type[-1] = types.void
        self.of_record = np.full(len(self.records.tags), NONE, np.uint32)
        self._starts, self._operands = np.zeros(count + 1, np.uint32), np.empty(len(self.records.fields), np.uint32)
        columns = self.op, self.opcode, self.detail, self.number, self.type, self.block, self._starts, self._operands
        self._rows = Rows(*columns, np.arange(count, dtype=np.uint32), self.of_record)

    def _read(self, body_types: Words, block_count: int) -> None:
        records, result = self.records, np.zeros(3, np.uint32)
        self.bodies = np.zeros(len(body_types), Body)
        sources, targets = np.empty(len(records.fields), np.uint32), np.empty(len(records.fields), np.uint32)
        cases = np.empty(len(records.fields) // 2, Case)
        bodies = Bodies(self.bodies, sources, targets, np.full(block_count, NONE, np.uint32), cases)
        module = Module(FORMS, by_value_masks(records), body_types, len(self.symbols), self.shared_count)
        arguments = records.stream, self.types.table, module, self._rows, bodies, result
        read_values.launch(*arguments, threads=1, device="cpu")
        damaged, edge_count, case_count = result.tolist()
        if damaged != NONE:
            raise UnreadableError(f"{_describe(int(records.tags[damaged]))} is damaged")
        if (self._operands[: self._starts[self.shared_count]] >= self.shared_count).any():
            raise UnreadableError("a constant names a value that does not exist")
        self.edges = np.stack([sources[:edge_count], targets[:edge_count]])
        self.case_edges = np.stack([cases[each][:case_count] for each in ("source", "target")])
        self.case_values = self.number.view(np.int64)[cases["constant"][:case_count]]


def _shared_count(records: Records, symbols: list[Symbol]) -> int:
    """How many values all functions share: the symbols, and the constants before the first body."""
    is_body = records.tags == Tag.BODY.value
    before = records.tags[: is_body.argmax()] if is_body.any() else records.tags
    return len(symbols) + int(np.count_nonzero(_ROLES.take(before) == Role.CONSTANT.value))


def _with_ifunc_bodies(records: Records, symbols: list[Symbol], types: Types, shared_count: int) -> Records:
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
        to_resolver = shared_count + own.length - symbol.target
        more += [
            (Tag.BODY, [1]),
            (call, [0, 0, resolver.type, *[to_resolver] * (1 + types.function(resolver.type).length)]),
            (call, [0, 0, symbol.type, 1, *range(own.length + 1, 1, -1)]),
            (leave, [1] if types.kind[own.element] else []),
            (Tag.BODY_END, []),
        ]
    return records.extended(more) if more else records


def _describe(record_tag: int) -> str:
    if record_tag in (Tag.BODY, Tag.BODY_END):
        return "a function's body"
    kind = "a constant" if record_tag >> CODE_BITS == Block.CONSTANTS else "an instruction"
    return f"{kind} record with code {record_tag & END}"
