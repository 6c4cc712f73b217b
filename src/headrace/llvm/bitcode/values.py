"""The kernel that turns the records of constants and instructions into rows.

Bitcode numbers only the values that can be used, and reuses the numbers in each function. So operands are first
written as those numbers, and become rows when their function ends and its forward references are known.
"""

from headrace import lang as hr
from headrace.llvm.bitcode.forms import (
    ALL,
    FORM_SIZE,
    LEAST,
    MOST,
    OP,
    RESULT,
    ROLE,
    SKIPPED,
    STEP,
    UNTYPED,
    Result,
    Role,
)
from headrace.llvm.bitcode.records import END, Stream, Tag, signed, word
from headrace.llvm.bitcode.types import Shape, TypeTable
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Cast, Opcode
from headrace.ops.arrays import NONE

HAS_FAST_MATH_FLAGS = 1 << 17


@hr.struct
class Module:
    stream: Stream
    types: TypeTable
    forms: hr.In[hr.u8]
    by_value: hr.In[hr.u64]
    body_types: hr.In[hr.u32]
    """The function type of each body."""
    symbol_count: hr.u32
    shared_count: hr.u32
    """Of the symbols and the module's own constants, whose numbers are their rows."""


@hr.struct
class Rows:
    """The last row is a constant that stands for every argument that is metadata."""

    op: hr.Out[hr.u8]
    opcode: hr.Out[hr.u8]
    detail: hr.Out[hr.u32]
    """For an `ADDRESS`, `LOCAL`, `GLOBAL` or `CALL`, the type that it names."""
    number: hr.Out[hr.u64]
    type: hr.Out[hr.u32]
    block: hr.Out[hr.u32]
    starts: hr.Out[hr.u32]
    operands: hr.Out[hr.u32]
    of_value: hr.Out[hr.u32]
    of_record: hr.Out[hr.u32]
    """The row that a record made. For a value that is wrapped as metadata, its row."""


@hr.struct
class Bodies:
    starts: hr.Out[hr.u32]
    ends: hr.Out[hr.u32]
    block_ends: hr.Out[hr.u32]
    sources: hr.Out[hr.u32]
    targets: hr.Out[hr.u32]
    last_source: hr.Out[hr.u32]
    """Per block, to give each edge once."""


@hr.func
def read_constant(stream: Stream, forms: hr.In[hr.u8], rows: Rows, record: hr.u32, row: hr.u32) -> bool:
    tag, start, end = stream.tags[record], stream.starts[record], stream.starts[record + 1]
    form, slot = tag * FORM_SIZE, rows.starts[row]
    position, count = start + forms[form + SKIPPED], 0
    while position < end and (count < forms[form + MOST] or forms[form + MOST] == ALL):
        rows.operands[slot + count] = word(stream, position)
        position += forms[form + STEP]
        count += 1
    rows.starts[row + 1] = slot + count
    if tag == Tag.INTEGER or tag == Tag.WIDE_INTEGER:
        rows.number[row] = signed(stream.fields[start])
    elif tag == Tag.DATA:
        # A vector of one repeated number may be the index of a struct's member.
        rows.number[row] = stream.fields[start]
    elif tag == Tag.CONSTANT_CAST or tag == Tag.CONSTANT_BINARY or forms[form + OP] == Op.ADDRESS:
        rows.detail[row] = word(stream, start)
    elif forms[form + OP] == Op.CAST:
        rows.detail[row] = Cast.BITCAST
    return count >= forms[form + LEAST]


@hr.func
def find_type(types: TypeTable, shape: hr.u32, element: hr.u32, count: hr.u32) -> hr.u32:
    """A vector, or the struct that `cmpxchg` gives. The module lists every type that an instruction has."""
    for each in range(len(types.shape)):
        if types.shape[each] == shape and types.element[each] == element and types.count[each] == count:  # noqa: SIM102
            if shape == Shape.VECTOR or types.members[types.first_member[each] + 1] == types.boolean:
                return each
    return NONE


@hr.func
def find_member(stream: Stream, types: TypeTable, whole: hr.u32, start: hr.u32, end: hr.u32) -> tuple[hr.u32, hr.u64]:
    """The type and offset of the member that these fields index."""
    offset = hr.u64(0)
    for position in range(start, end):
        index = word(stream, position)
        if types.shape[whole] < Shape.ARRAY or index >= types.count[whole]:
            return NONE, offset
        if types.shape[whole] == Shape.ARRAY:
            whole = types.element[whole]
            offset += hr.u64(index) * hr.u64(types.stride[whole])
        else:
            offset += hr.u64(types.offsets[types.first_member[whole] + index])
            whole = types.members[types.first_member[whole] + index]
    return whole, offset


@hr.func
def read_instruction(module: Module, rows: Rows, record: hr.u32, row: hr.u32, value_count: hr.u32) -> hr.u32:
    """Gives its type, or `NONE` if the record is damaged."""
    start, end = module.stream.starts[record], module.stream.starts[record + 1]
    code, form = module.stream.tags[record] & END, module.stream.tags[record] * FORM_SIZE
    op, most, slot = module.forms[form + OP], module.forms[form + MOST], rows.starts[row]
    position, detail, fixed_count = start + module.forms[form + SKIPPED], 0, 0
    if op == Op.CALL:
        if code == Opcode.CALLBR:
            position += min(word(module.stream, start + 3), end - start)
        elif code == Opcode.CALL and word(module.stream, start + 1) & HAS_FAST_MATH_FLAGS != 0:
            position += 1
        detail = word(module.stream, position - 1)
        if module.types.shape[detail] != Shape.FUNCTION:
            return NONE
        fixed_count = module.types.count[detail]
        rows.number[row] = module.by_value[word(module.stream, start)]

    count, first_type, last_type, lanes = 0, NONE, NONE, 0
    while position < end and (count < most or most == ALL):
        value = value_count - word(module.stream, position)
        position += 1
        if op == Op.PHI:
            # A last field with no block after it holds flags.
            if position == end:
                break
            value = value_count - hr.u32(signed(module.stream.fields[position - 1]))
            position += 1
        elif op == Op.LOCAL:
            value = word(module.stream, position - 1)
        elif 0 < count <= fixed_count:
            if (
                module.types.shape[module.types.members[module.types.first_member[detail] + count - 1]]
                == Shape.METADATA
            ):
                value = NONE
        elif count != module.forms[form + UNTYPED]:
            if value < value_count:
                last_type = rows.type[rows.of_value[value]]
            else:
                last_type = word(module.stream, position)
                position += 1
            if count == 0:
                first_type = last_type
            if module.types.shape[last_type] == Shape.VECTOR:
                lanes = module.types.count[last_type]
        rows.operands[slot + count] = value
        count += 1
    rows.starts[row + 1] = slot + count
    if count < module.forms[form + LEAST] + fixed_count:
        return NONE

    rule, result = module.forms[form + RESULT], module.types.void
    if rule == Result.FIRST_OPERAND:
        result = first_type
    elif rule == Result.LAST_OPERAND:
        result = last_type
    elif rule != Result.VOID:
        result = word(module.stream, start if rule == Result.FIRST_FIELD else position)

    shape = Shape.VOID
    if op == Op.CALL:
        result = module.types.element[detail]
    elif op == Op.LOCAL:
        detail, result = word(module.stream, start), module.types.pointer
    elif op == Op.ADDRESS:
        detail = word(module.stream, start + 1)
        if lanes != 0 and module.types.shape[result] != Shape.VECTOR:
            shape = Shape.VECTOR
    elif op == Op.CAST:
        detail = Cast.BITCAST if code == Opcode.FREEZE else word(module.stream, position + 1)
    elif op == Op.BINARY or op == Op.EXCHANGE:
        detail = word(module.stream, position)
    elif op == Op.COMPARE:
        detail, result = word(module.stream, position), module.types.boolean
        shape = Shape.VECTOR if lanes != 0 else Shape.VOID
    elif op == Op.SELECT:
        condition = rows.operands[slot + 2]
        rows.operands[slot + 2] = rows.operands[slot + 1]
        rows.operands[slot + 1] = rows.operands[slot]
        rows.operands[slot] = condition
    elif op == Op.EXTRACT or op == Op.INSERT:
        member, offset = find_member(module.stream, module.types, first_type, position, end)
        rows.number[row] = offset
        if op == Op.EXTRACT or member == NONE:
            result = member
    elif op == Op.COMPARE_EXCHANGE:
        shape, result, lanes = Shape.STRUCT, last_type, 2
    elif code == Opcode.EXTRACTELEMENT:
        result = module.types.element[first_type]
    elif code == Opcode.SHUFFLEVECTOR:
        shape, result = Shape.VECTOR, module.types.element[first_type]
    rows.detail[row] = detail
    return result if shape == Shape.VOID else find_type(module.types, shape, result, lanes)


@hr.func
def add_edges(
    stream: Stream, bodies: Bodies, record: hr.u32, block: hr.u32, entry: hr.u32, limit: hr.u32, count: hr.u32
) -> hr.u32:
    """Gives the new count of edges, or `NONE` if one leaves the blocks from `entry` to `limit`."""
    code, start, end = stream.tags[record] & END, stream.starts[record], stream.starts[record + 1]
    position, stop = start + 2, start
    if code == Opcode.BR:
        position, stop = start, start + 2
    elif code == Opcode.SWITCH or code == Opcode.INDIRECTBR:
        stop = end
    elif code == Opcode.INVOKE:
        stop = start + 4
    elif code == Opcode.CALLBR:
        stop = start + 4 + word(stream, start + 3)
    while position < min(stop, end):
        if word(stream, position) >= limit - entry:
            return NONE
        target = entry + word(stream, position)
        if bodies.last_source[target] != block:
            bodies.last_source[target] = block
            bodies.sources[count], bodies.targets[count] = block, target
            count += 1
        skips_one = code == Opcode.SWITCH or (code == Opcode.CALLBR and position == start + 2)
        position += 2 if skips_one else 1
    return count


@hr.func
def resolve(
    stream: Stream, rows: Rows, first_row: hr.u32, row: hr.u32, first: hr.u32, end: hr.u32, count: hr.u32
) -> bool:
    """Turns a function's value numbers, of which it has `count`, into rows. `first` and `end` bound its records."""
    for slot in range(rows.starts[first_row], rows.starts[row]):
        value = rows.operands[slot]
        if count <= value < NONE:
            return False
        rows.operands[slot] = len(rows.op) - 1 if value == NONE else rows.of_value[value]
    for record in range(first, end):
        if stream.tags[record] == Tag.WRAPPED_VALUE and word(stream, stream.starts[record] + 1) < count:
            rows.of_record[record] = rows.of_value[word(stream, stream.starts[record] + 1)]
    return True


@hr.kernel
def read_values(module: Module, rows: Rows, bodies: Bodies, result: hr.Out[hr.u32]) -> None:
    """One invocation reads the whole module. `result` gets the first damaged record or `NONE`, and the edge count."""
    row, value_count, constant_type = module.symbol_count, module.symbol_count, NONE
    body, first_record, block, entry, limit, edges = 0, NONE, 0, 0, 0, 0
    for record in range(len(module.stream.tags)):
        tag = module.stream.tags[record]
        role, is_sound = module.forms[tag * FORM_SIZE + ROLE], True
        if role >= Role.CONSTANT:
            value_type = constant_type
            if role == Role.CONSTANT:
                is_sound = read_constant(module.stream, module.forms, rows, record, row)
                is_sound = is_sound and (row < module.shared_count or first_record != NONE)
            else:
                value_type = read_instruction(module, rows, record, row, value_count)
                rows.block[row], rows.opcode[row] = block, tag & END
                is_sound = block < limit
                if tag & END == Opcode.BINARY and module.types.lane_kind[value_type] == Kind.FLOAT:
                    rows.opcode[row] = Opcode.FLOAT_BINARY
            if role == Role.TERMINATOR:
                edges = add_edges(module.stream, bodies, record, block, entry, limit, edges)
                block += 1
            is_sound = is_sound and value_type < len(module.types.shape) and edges != NONE
            rows.op[row] = module.forms[tag * FORM_SIZE + OP]
            rows.type[row], rows.of_record[record] = value_type, row
            if role == Role.CONSTANT or module.types.shape[value_type] != Shape.VOID:
                rows.of_value[value_count] = row
                value_count += 1
            row += 1
        elif tag == Tag.SET_TYPE:
            constant_type = word(module.stream, module.stream.starts[record])
        elif tag == Tag.BODY:
            block_count = word(module.stream, module.stream.starts[record])
            is_sound = first_record == NONE and 0 < block_count <= len(bodies.last_source) - block
            first_record, entry, limit = record, block, block + block_count
            bodies.starts[body] = row
            first = module.types.first_member[module.body_types[body]]
            for member in range(first, first + module.types.count[module.body_types[body]]):
                rows.op[row], rows.type[row] = Op.PARAMETER, module.types.members[member]
                rows.starts[row + 1], rows.of_value[value_count] = rows.starts[row], row
                row += 1
                value_count += 1
        elif tag == Tag.BODY_END:
            is_sound = first_record != NONE and block == limit
            if is_sound:
                is_sound = resolve(module.stream, rows, bodies.starts[body], row, first_record, record, value_count)
                bodies.ends[body], bodies.block_ends[body] = row, block
            body, first_record, value_count = body + 1, NONE, module.shared_count
        if not is_sound:
            result[0] = record
            return
    rows.starts[row + 1] = rows.starts[row]
    result[0], result[1] = NONE, edges
