"""Kernels that work out where a `getelementptr` points, and where an initial value holds its addresses."""

from headrace import lang as hr
from headrace.llvm.bitcode.types import NO_STRUCT, Shape, TypeTable
from headrace.llvm.bitcode.values import Rows
from headrace.llvm.code import OPEN_ENDED, SMALL_ARRAY_BYTES, UNBOUNDED, Op
from headrace.ops.arrays import NONE

OWNER, VALUE, OFFSET, STRIDE, SPAN, FIELD, PLACE_SIZE = range(7)
"""The words of an initializer's row. On the stack, the first says instead whether the place ends a struct."""

ROUNDS = 3
"""An address learns from its base, which may come later. Constants nest a member and two dimensions in this many."""
MOST_STEPS = 1 << 23


@hr.struct
class Reach:
    stride: hr.Out[hr.u32]
    span: hr.Out[hr.u32]
    field: hr.Out[hr.u32]
    ends_struct: hr.Out[hr.u8]


@hr.func
def common_divisor(first: hr.u32, second: hr.u32) -> hr.u32:
    while first != 0:
        first, second = second % first, first
    return second


@hr.func
def into_array(
    types: TypeTable, array: hr.u32, ends_struct: bool, stride: hr.u32, span: hr.u32
) -> tuple[hr.u32, hr.u32]:
    """The stride and span after an index that may be any of this array's."""
    size = types.stride[types.element[array]]
    reach = hr.u64(types.count[array] - 1) * hr.u64(size)
    if types.count[array] <= 1 or ends_struct:
        reach = OPEN_ENDED
    if span != UNBOUNDED and size != 0:
        span = hr.u32(min(hr.u64(span) + reach, OPEN_ENDED))
    return common_divisor(stride, size), span


@hr.func
def into_struct(types: TypeTable, struct: hr.u32, index: hr.u32, field: hr.u32) -> tuple[hr.u32, hr.u32, bool]:
    """A member's offset, its `field_key`, and whether it ends a struct."""
    offset = types.offsets[types.first_member[struct] + index]
    if types.shape[struct] == Shape.STRUCT:
        return offset, types.key[struct] | offset & 0x7FFF, index + 1 == types.count[struct]
    return offset, NONE if types.shape[struct] == Shape.UNION else field, False


@hr.func
def measure_address(types: TypeTable, rows: Rows, reach: Reach, row: hr.u32) -> bool:
    first, end, current = rows.starts[row], rows.starts[row + 1], rows.detail[row]
    offset, stride, span, field, ends_struct = hr.u64(0), 0, 0, NONE, False
    for slot in range(first + 1, end):
        index, is_constant = rows.number[rows.operands[slot]], rows.op[rows.operands[slot]] == Op.INTEGER
        shape = types.shape[current]
        if slot == first + 1:
            if is_constant and (index == 0 or types.stride[current] == 1):
                offset = index
            elif types.stride[current] != 0:
                stride, span = types.stride[current], UNBOUNDED
            # Unoptimised code takes the address of a struct's array first, and indexes it apart.
            if is_constant and index == 0 and shape == Shape.ARRAY:
                field, ends_struct = reach.field[rows.operands[first]], reach.ends_struct[rows.operands[first]] != 0
        elif shape == Shape.ARRAY or shape == Shape.VECTOR:
            if is_constant and types.stride[current] <= SMALL_ARRAY_BYTES:
                offset += index * hr.u64(types.stride[types.element[current]])
            else:
                stride, span = into_array(types, current, ends_struct, stride, span)
            current, ends_struct = types.element[current], False
        elif shape >= Shape.STRUCT and index < hr.u64(types.count[current]):
            start, field, ends_struct = into_struct(types, current, hr.u32(index), field)
            offset += hr.u64(start)
            current = types.members[types.first_member[current] + hr.u32(index)]
        else:
            return False
    rows.number[row], reach.stride[row], reach.span[row] = offset, stride, span
    reach.field[row] = field if types.field[current] == NO_STRUCT else types.field[current]
    reach.ends_struct[row] = hr.u32(ends_struct)
    return True


@hr.kernel
def measure_addresses(types: TypeTable, rows: Rows, reach: Reach, result: hr.Out[hr.u32]) -> None:
    """One invocation fills `number` and `reach` for all addresses and variables. `result` gets 1 if all are sound."""
    for _ in range(ROUNDS):
        for row in range(len(rows.op)):
            op, named = rows.op[row], rows.detail[row]
            if op != Op.ADDRESS and op != Op.LOCAL and op != Op.GLOBAL:
                continue
            if named >= len(types.shape):
                return
            if op == Op.ADDRESS:
                if not measure_address(types, rows, reach, row):
                    return
                continue
            count = hr.u64(1)
            if op == Op.LOCAL:
                operand = rows.operands[rows.starts[row]]
                count = min(rows.number[operand], 1 << 31) if rows.op[operand] == Op.INTEGER else 0
            rows.number[row] = count * hr.u64(types.stride[named])
            reach.field[row] = NONE if types.field[named] == NO_STRUCT else types.field[named]
    result[0] = 1


@hr.func
def put(
    places: hr.Out[hr.u32],
    at: hr.u32,
    owner: hr.u32,
    value: hr.u32,
    offset: hr.u32,
    stride: hr.u32,
    span: hr.u32,
    field: hr.u32,
) -> None:
    places[at + OWNER], places[at + VALUE], places[at + OFFSET] = owner, value, offset
    places[at + STRIDE], places[at + SPAN], places[at + FIELD] = stride, span, field


@hr.kernel
def flatten_initializers(
    types: TypeTable,
    rows: Rows,
    owners: hr.In[hr.u32],
    values: hr.In[hr.u32],
    stack: hr.Out[hr.u32],
    places: hr.Out[hr.u32],
    result: hr.Out[hr.u32],
) -> None:
    """One invocation lists the addresses in each owner's value, while there is room.

    `result` gets their count, or keeps what it had if an aggregate is damaged. Aggregates share their members, so
    the count of steps is bounded apart from the file's size.
    """
    count, steps = 0, 0
    for root in range(len(owners)):
        put(stack, 0, 0, values[root], 0, 0, 0, NONE)
        top = PLACE_SIZE
        while top != 0:
            top -= PLACE_SIZE
            value, offset, field = stack[top + VALUE], stack[top + OFFSET], stack[top + FIELD]
            stride, span, op = stack[top + STRIDE], stack[top + SPAN], rows.op[value]
            if op != Op.AGGREGATE:
                if (count + 1) * PLACE_SIZE <= len(places):
                    put(places, count * PLACE_SIZE, owners[root], value, offset, stride, span, field)
                count += hr.u32(op != Op.INTEGER and op != Op.OTHER_CONSTANT)
                continue
            whole, first = rows.type[value], rows.starts[value]
            length, is_struct = rows.starts[value + 1] - first, types.shape[whole] >= Shape.STRUCT
            steps += length
            if length != types.count[whole] or steps > MOST_STEPS + len(rows.operands):
                return
            if top + length * PLACE_SIZE > len(stack):
                return
            is_merged = not is_struct and types.stride[whole] > SMALL_ARRAY_BYTES
            if is_merged:
                stride, span = into_array(types, whole, stack[top + OWNER] != 0, stride, span)
            for index in reversed(range(length)):
                member, start, key, is_last = rows.operands[first + index], 0, field, False
                if is_struct:
                    start, key, is_last = into_struct(types, whole, index, field)
                elif not is_merged:
                    start = index * types.stride[types.element[whole]]
                elif index != 0 and member == rows.operands[first + index - 1]:
                    continue
                put(stack, top, hr.u32(is_last), member, offset + start, stride, span, key)
                top += PLACE_SIZE
    result[0] = count
