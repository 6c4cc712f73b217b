"""Kernels that work out where a `getelementptr` points, and where an initial value holds its addresses."""

from headrace import lang as hr
from headrace.llvm.bitcode.types import NO_STRUCT, Shape, TypeTable
from headrace.llvm.bitcode.values import Rows
from headrace.llvm.code import OPEN_ENDED, SMALL_ARRAY_BYTES, UNBOUNDED, Op
from headrace.ops.arrays import NONE

EXTRA_ROUNDS = 2
"""An address into an array takes its member from its base, which may come later in the module, so it is measured again.

This many rounds serve a constant that indexes a member and then two dimensions.
"""
MOST_STEPS = 1 << 23


@hr.struct
class Reach:
    """For each row, as in `Values`."""

    stride: hr.Out[hr.u32]
    span: hr.Out[hr.u32]
    index_bytes: hr.Out[hr.u32]
    field: hr.Out[hr.u32]
    ends_struct: hr.Out[hr.u8]
    decayed_size: hr.Out[hr.u32]
    room: hr.Out[hr.u32]
    element_size: hr.Out[hr.u32]


@hr.struct
class Operands:
    """Those that `Values` keeps."""

    starts: hr.Out[hr.u32]
    values: hr.Out[hr.u32]
    is_used_aggregate: hr.Out[hr.u8]
    """For each row, whether it is an `AGGREGATE` among them."""


@hr.record
class Part:
    """A part of an initial value, with the columns of `Initializers`."""

    owner: hr.u32
    value: hr.u32
    offset: hr.u32
    stride: hr.u32
    span: hr.u32
    field: hr.u32
    ends_struct: hr.u32


@hr.func
def common_divisor(first: hr.u32, second: hr.u32) -> hr.u32:
    while first != 0:
        first, second = second % first, first
    return second


@hr.func
def into_array(
    types: TypeTable, number: hr.u32, ends_struct: bool, stride: hr.u32, span: hr.u32
) -> tuple[hr.u32, hr.u32]:
    """The stride and span after an index that may be any of this array type's."""
    array = types.all[number]
    size = types.all[array.element].stride
    reach = hr.u64(array.count - 1) * hr.u64(size)
    if array.count <= 1 or ends_struct:
        reach = OPEN_ENDED
    if span != UNBOUNDED and size != 0:
        span = hr.u32(min(hr.u64(span) + reach, OPEN_ENDED))
    return common_divisor(stride, size), span


@hr.func
def into_struct(types: TypeTable, number: hr.u32, index: hr.u32, field: hr.u32) -> tuple[hr.u32, hr.u32, bool]:
    """A member's offset, its `field_key`, and whether it ends a struct."""
    struct = types.all[number]
    offset = types.members[struct.first_member + index].offset
    if struct.shape == Shape.STRUCT:
        return offset, struct.key | offset & 0x7FFF, index + 1 == struct.count
    return offset, NONE if struct.shape == Shape.UNION else field, False


@hr.func
def measure_address(types: TypeTable, rows: Rows, reach: Reach, row: hr.u32) -> bool:
    first, end, current = rows.starts[row], rows.starts[row + 1], rows.detail[row]
    offset, stride, span, field, ends_struct = hr.u64(0), 0, 0, NONE, False
    index_bytes, is_variable = 0, False
    decayed_size = max(types.all[current].stride, 1) if types.all[current].shape == Shape.ARRAY else 1
    for slot in range(first + 1, end):
        index, is_constant = rows.number[rows.operands[slot]], rows.op[rows.operands[slot]] == Op.INTEGER
        indexed = types.all[current]
        is_variable = is_variable or not is_constant
        if not is_constant or index != 0:
            decayed_size = 0
        if slot == first + 1:
            if is_constant and (index == 0 or indexed.stride == 1):
                offset = index
            elif indexed.stride != 0:
                stride, span, index_bytes = indexed.stride, UNBOUNDED, hr.u32(index) * indexed.stride
            # Unoptimised code takes the address of a struct's array first, and indexes it apart.
            if is_constant and index == 0 and indexed.shape == Shape.ARRAY:
                field, ends_struct = reach.field[rows.operands[first]], reach.ends_struct[rows.operands[first]] != 0
        elif indexed.shape == Shape.ARRAY or indexed.shape == Shape.VECTOR:
            if is_constant and indexed.stride <= SMALL_ARRAY_BYTES:
                offset += index * hr.u64(types.all[indexed.element].stride)
            else:
                stride, span = into_array(types, current, ends_struct, stride, span)
                index_bytes += hr.u32(index) * types.all[indexed.element].stride
            current, ends_struct = indexed.element, False
        elif indexed.shape >= Shape.STRUCT and index < hr.u64(indexed.count):
            start, field, ends_struct = into_struct(types, current, hr.u32(index), field)
            offset += hr.u64(start)
            current = types.members[indexed.first_member + hr.u32(index)].type
        else:
            return False
    rows.number[row], reach.stride[row], reach.span[row] = offset, stride, span
    reach.index_bytes[row] = NONE if is_variable else index_bytes
    reach.field[row] = field if types.all[current].field == NO_STRUCT else types.all[current].field
    reach.ends_struct[row], reach.decayed_size[row] = hr.u32(ends_struct), decayed_size
    return True


@hr.func
def measure_room(types: TypeTable, rows: Rows, reach: Reach, row: hr.u32) -> None:
    """For an address that `measure_address` has found sound."""
    first, end, current = rows.starts[row], rows.starts[row + 1], rows.detail[row]
    base, room, element_size = rows.operands[first], hr.u64(0), 0
    for slot in range(first + 1, end):
        index, is_constant = rows.number[rows.operands[slot]], rows.op[rows.operands[slot]] == Op.INTEGER
        indexed = types.all[current]
        if slot == first + 1:
            # A base that is no array may have been cast, and its member then says nothing of this access.
            if is_constant and rows.op[base] == Op.ADDRESS and reach.element_size[base] != 0:
                room, element_size = hr.u64(reach.room[base]), reach.element_size[base]
                room -= min(room, min(index, 1 << 31) * hr.u64(indexed.stride))
        elif indexed.shape == Shape.ARRAY or indexed.shape == Shape.VECTOR:
            current, element_size = indexed.element, types.all[indexed.element].stride
            if is_constant and indexed.stride <= SMALL_ARRAY_BYTES:
                room -= min(room, min(index, 1 << 31) * hr.u64(element_size))
            elif room != 0:
                # The span already leads to the last element.
                room -= min(room, hr.u64(indexed.stride - element_size))
        else:
            current = types.members[indexed.first_member + hr.u32(index)].type
            member = types.all[current]
            room, element_size = hr.u64(member.stride), 0
            if member.shape == Shape.ARRAY:
                element_size = types.all[member.element].stride
                if member.count <= 1:
                    room = 0
    reach.room[row], reach.element_size[row] = hr.u32(room), element_size


@hr.func
def measure_variable(types: TypeTable, rows: Rows, reach: Reach, row: hr.u32) -> None:
    held = types.all[rows.detail[row]]
    count = hr.u64(1)
    if rows.op[row] == Op.LOCAL:
        operand = rows.operands[rows.starts[row]]
        count = min(rows.number[operand], 1 << 31) if rows.op[operand] == Op.INTEGER else 0
    rows.number[row] = count * hr.u64(held.stride)
    reach.field[row] = NONE if held.field == NO_STRUCT else held.field
    if held.shape == Shape.ARRAY:
        reach.element_size[row] = types.all[held.element].stride


@hr.func
def keep_operands(rows: Rows, reach: Reach, kept: Operands) -> None:
    """Drops the members of aggregates, and the constant indices of addresses, except an inexact one that is alone."""
    count = 0
    for row in range(len(rows.op)):
        first, end = rows.starts[row], rows.starts[row + 1]
        drops_constants = rows.op[row] == Op.ADDRESS and (reach.stride[row] == 0 or end - first != 2)
        for slot in range(first, first if rows.op[row] == Op.AGGREGATE else end):
            operand = rows.operands[slot]
            if not (drops_constants and slot != first and rows.op[operand] == Op.INTEGER):
                kept.values[count] = operand
                count += 1
            if rows.op[operand] == Op.AGGREGATE:
                kept.is_used_aggregate[operand] = 1
        kept.starts[row + 1] = count


@hr.kernel
def measure_addresses(types: TypeTable, rows: Rows, reach: Reach, kept: Operands, result: hr.Out[hr.u32]) -> None:
    """One invocation fills `number`, `reach` and `kept` for all rows. `result` gets 1 if all addresses are sound."""
    for row in range(len(rows.op)):
        op, named = rows.op[row], rows.detail[row]
        if op != Op.ADDRESS and op != Op.LOCAL and op != Op.GLOBAL:
            continue
        if named >= len(types.all):
            return
        if op != Op.ADDRESS:
            measure_variable(types, rows, reach, row)
        elif measure_address(types, rows, reach, row):
            measure_room(types, rows, reach, row)
        else:
            return
    for _ in range(EXTRA_ROUNDS):
        for row in range(len(rows.op)):
            if rows.op[row] == Op.ADDRESS and types.all[rows.detail[row]].shape == Shape.ARRAY:
                measure_address(types, rows, reach, row)
    keep_operands(rows, reach, kept)
    result[0] = 1


@hr.kernel
def flatten_initializers(
    types: TypeTable,
    rows: Rows,
    owners: hr.In[hr.u32],
    values: hr.In[hr.u32],
    is_exact: hr.In[hr.u8],
    stack: hr.Out[Part],
    found: hr.Vector[Part],
    result: hr.Out[hr.u32],
) -> None:
    """One invocation lists the addresses in each owner's value. `result` gets 1 if all aggregates are sound.

    Aggregates share their members, so the count of steps is bounded apart from the file's size. Where
    `is_exact` is set, the elements of an array stay apart however many they are.
    """
    steps = 0
    for root in range(len(owners)):
        stack[0] = Part(owners[root], values[root], 0, 0, 0, NONE, 0)
        top = 1
        while top != 0:
            top -= 1
            part = stack[top]
            value, offset, stride, span, field = part.value, part.offset, part.stride, part.span, part.field
            if rows.op[value] != Op.AGGREGATE:
                if rows.op[value] != Op.INTEGER and rows.op[value] != Op.OTHER_CONSTANT:
                    found.append(stack[top])
                continue
            aggregate = types.all[rows.type[value]]
            first = rows.starts[value]
            length, is_struct = rows.starts[value + 1] - first, aggregate.shape >= Shape.STRUCT
            steps += length
            if length != aggregate.count or steps > MOST_STEPS + len(rows.operands) or top + length > len(stack):
                return
            is_merged = not is_struct and aggregate.stride > SMALL_ARRAY_BYTES and is_exact[root] == 0
            if is_merged:
                stride, span = into_array(types, rows.type[value], part.ends_struct != 0, stride, span)
            for index in reversed(range(length)):
                member, start, key, is_last = rows.operands[first + index], 0, field, False
                if is_struct:
                    start, key, is_last = into_struct(types, rows.type[value], index, field)
                elif not is_merged:
                    start = index * types.all[aggregate.element].stride
                elif index != 0 and member == rows.operands[first + index - 1]:
                    continue
                stack[top] = Part(owners[root], member, offset + start, stride, span, key, hr.u32(is_last))
                top += 1
    result[0] = 1
