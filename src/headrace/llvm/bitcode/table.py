"""Makes room for a module's rows, runs the kernels that fill them, and checks what they report."""

import numpy as np

from headrace.llvm.bitcode.addresses import PLACE_SIZE, Reach, flatten_initializers, measure_addresses
from headrace.llvm.bitcode.forms import FORMS, ROLE, Role
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Records, Tag, UnreadableError
from headrace.llvm.bitcode.symbols import ALIAS, FUNCTION, VARIABLE, Symbol, by_value_masks
from headrace.llvm.bitcode.types import Types
from headrace.llvm.bitcode.values import Bodies, Module, Rows, read_values
from headrace.llvm.code import Initializers, Op
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap

_ROLES = FORMS[:, ROLE].copy()
_SYMBOL_OPS = {VARIABLE: Op.GLOBAL.value, ALIAS: Op.MIX.value}
"""An alias's row lasts only until it is linked."""
_MOST_PARAMETERS_PER_RECORD = 256


def shared_count(records: Records, symbols: list[Symbol]) -> int:
    """How many values all functions share: the symbols, and the constants before the first body."""
    is_body = records.tags == Tag.BODY.value
    before = records.tags[: is_body.argmax()] if is_body.any() else records.tags
    return len(symbols) + int(np.count_nonzero(_ROLES.take(before) == Role.CONSTANT.value))


class RowTable:
    """The arrays of `Rows` and `Bodies`, filled."""

    def __init__(
        self, records: Records, symbols: list[Symbol], types: Types, body_types: Words, parameter_count: int
    ) -> None:
        roles = _ROLES.take(records.tags)
        _check_records(records, roles == Role.UNKNOWN.value, len(body_types), parameter_count)
        count = len(symbols) + parameter_count + int(np.count_nonzero(roles)) + 1
        self._symbols, self._types = symbols, types
        self.shared_count = shared_count(records, symbols)
        named = [symbol.target for symbol in symbols if symbol.is_defined and symbol.tag != FUNCTION]
        if max(named, default=-1) >= self.shared_count or any(each.type >= len(types.entries) for each in symbols):
            raise UnreadableError("its table of symbols is damaged")

        self.op = np.full(count, Op.OTHER_CONSTANT.value, np.uint8)
        self.op[: len(symbols)] = [_SYMBOL_OPS.get(symbol.tag, Op.FUNCTION) for symbol in symbols]
        self.opcode = np.zeros(count, np.uint8)
        self.detail, self.number = np.zeros(count, np.uint32), np.zeros(count, np.uint64)
        self.detail[: len(symbols)] = [symbol.type for symbol in symbols]
        self.type = np.full(count, types.table.pointer, np.uint32)
        self.type[-1] = types.table.void
        self.block, self.of_record = np.full(count, NONE, np.uint32), np.full(len(roles), NONE, np.uint32)
        self._starts, operands = np.zeros(count + 1, np.uint32), np.empty(len(records.fields), np.uint32)
        columns = (self.op, self.opcode, self.detail, self.number, self.type, self.block, self._starts)
        self._rows = Rows(*columns, operands, np.arange(count, dtype=np.uint32), self.of_record)

        self.body_starts, self.body_ends, self.block_ends = (np.zeros(len(body_types), np.uint32) for _ in range(3))
        sources, targets = np.empty(len(records.fields), np.uint32), np.empty(len(records.fields), np.uint32)
        last_source = np.full(np.count_nonzero(roles == Role.TERMINATOR.value), NONE, np.uint32)
        bodies = Bodies(self.body_starts, self.body_ends, self.block_ends, sources, targets, last_source)
        by_value, result = by_value_masks(records), np.zeros(2, np.uint32)
        module = Module(records.stream, types.table, FORMS, by_value, body_types, len(symbols), self.shared_count)
        read_values.launch(module, self._rows, bodies, result, threads=1, device="cpu")

        damaged, edge_count = result.tolist()
        if damaged != NONE:
            raise UnreadableError(f"{_describe(int(records.tags[damaged]))} is damaged")
        self._operands = operands[: self._starts[-1]]
        if (operands[: self._starts[self.shared_count]] >= self.shared_count).any():
            raise UnreadableError("a constant names a value that does not exist")
        self.edges = np.stack([sources[:edge_count], targets[:edge_count]])

    @property
    def operand_counts(self) -> Words:
        """With the constant indices that `flatten` drops."""
        return np.diff(self._starts)

    def measure(self) -> tuple[Words, Words, Words]:
        """Fills in the offsets and sizes, and gives the columns `stride`, `span` and `field`."""
        count, result = len(self.op), np.zeros(1, np.uint32)
        stride, span, field = np.zeros(count, np.uint32), np.zeros(count, np.uint32), np.full(count, NONE, np.uint32)
        reach = Reach(stride, span, field, np.zeros(count, np.uint8))
        measure_addresses.launch(self._types.table, self._rows, reach, result, threads=1, device="cpu")
        if not result[0]:
            raise UnreadableError("an address does not fit its type")
        return stride, span, field

    def flatten(self, stride: Words) -> tuple[Multimap, Initializers]:
        """The operands, less most constant indices and aggregates' members, and the addresses among those members."""
        users = owners(self._starts)
        user_ops, operand_ops = self.op.take(users), self.op.take(self._operands)
        is_index = user_ops == Op.ADDRESS.value
        is_index[self._starts[:-1][self.op == Op.ADDRESS.value]] = False
        indices = self._operands[is_index]
        moves = (self.op.take(indices) != Op.INTEGER.value) | (self.number.take(indices) != 0)
        self.stays = (self.op == Op.ADDRESS.value) & ~mask_of(users[is_index][moves], len(self.op))
        is_member = user_ops == Op.AGGREGATE.value
        is_step = (stride != 0) & (np.diff(self._starts) == 2)
        is_kept = ~(is_member | (is_index & (operand_ops == Op.INTEGER.value) & ~is_step.take(users)))
        operands = Multimap(starts_of(is_kept).take(self._starts), self._operands[is_kept])

        used = where(mask_of(self._operands[is_kept & (operand_ops == Op.AGGREGATE.value)], len(self.op)))
        variables = [row for row, symbol in enumerate(self._symbols) if symbol.tag == VARIABLE and symbol.is_defined]
        roots = np.append(np.array(variables, np.uint32), used)
        values = np.append(np.array([self._symbols[row].target for row in variables], np.uint32), used)
        member_count = int(np.count_nonzero(is_member))
        stack, room = np.empty((member_count + 1) * PLACE_SIZE, np.uint32), member_count + len(roots)
        while True:
            places, result = np.empty((room, PLACE_SIZE), np.uint32), np.full(1, NONE, np.uint32)
            arguments = (self._types.table, self._rows, roots, values, stack, places, result)
            flatten_initializers.launch(*arguments, threads=1, device="cpu")
            if (count := int(result[0])) == NONE:
                raise UnreadableError("an initial value is damaged, or has too many members")
            if count <= room:
                return operands, Initializers(*places[:count].T.copy())
            room = count


def _check_records(records: Records, is_unknown: Mask, bodies: int, parameters: int) -> None:
    if is_unknown.any():
        raise UnreadableError(f"{_describe(int(records.tags[is_unknown.argmax()]))} is of no kind that Headrace knows")
    starts, ends = (np.count_nonzero(records.tags == each.value) for each in (Tag.BODY, Tag.BODY_END))
    if not starts == ends == bodies or parameters > _MOST_PARAMETERS_PER_RECORD * len(records.tags):
        raise UnreadableError("its function bodies do not match its functions")


def _describe(tag: int) -> str:
    if tag in (Tag.BODY, Tag.BODY_END):
        return "a function's body"
    return f"{'a constant' if tag >> CODE_BITS == Block.CONSTANTS else 'an instruction'} record with code {tag & END}"
