"""The kernel that turns the records of constants and instructions into rows.

Bitcode numbers only the values that can be used, and reuses the numbers in each function. So operands are first
written as those numbers, and become rows when their function ends and its forward references are known.
"""

from headrace import lang as hr
from headrace.llvm.bitcode.forms import ALL, Form, Result, Role
from headrace.llvm.bitcode.records import END, Stream, Tag, signed
from headrace.llvm.bitcode.types import Shape, TypeTable
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Cast, Opcode
from headrace.ops.arrays import NONE

HAS_FAST_MATH_FLAGS = 1 << 17


@hr.struct
class Module:
    forms: hr.In[Form]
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


@hr.record
class Body:
    first_row: hr.u32
    end_row: hr.u32
    end_block: hr.u32


@hr.record
class Case:
    constant: hr.u32
    source: hr.u32
    target: hr.u32


@hr.struct
class Bodies:
    all: hr.Out[Body]
    sources: hr.Out[hr.u32]
    targets: hr.Out[hr.u32]
    last_source: hr.Out[hr.u32]
    """Per block, to give each edge once."""
    cases: hr.Out[Case]


@hr.func
def read_constant(stream: Stream, forms: hr.In[Form], rows: Rows, record: hr.u32, row: hr.u32) -> bool:
    tag, start, end = stream.tags[record], stream.starts[record], stream.starts[record + 1]
    form = forms[tag]
    slot = rows.starts[row]
    position, count = start + form.skipped, 0
    while position < end and (count < form.most or form.most == ALL):
        rows.operands[slot + count] = stream.word(position)
        position += form.step
        count += 1
    rows.starts[row + 1] = slot + count
    if tag == Tag.INTEGER or tag == Tag.WIDE_INTEGER:
        rows.number[row] = signed(stream.fields[start])
    elif tag == Tag.DATA:
        # A vector of one repeated number may be the index of a struct's member.
        rows.number[row] = stream.fields[start]
    elif tag == Tag.CONSTANT_CAST or tag == Tag.CONSTANT_BINARY or form.op == Op.ADDRESS:
        rows.detail[row] = stream.word(start)
    elif form.op == Op.CAST:
        rows.detail[row] = Cast.BITCAST
    return count >= form.least


@hr.func
def find_type(types: TypeTable, shape: hr.u32, element: hr.u32, count: hr.u32) -> hr.u32:
    """A vector, or the struct that `cmpxchg` gives. The module lists every type that an instruction has."""
    for each in range(len(types.all)):
        found = types.all[each]
        ends_in_boolean = types.members[found.first_member + 1].type == types.boolean
        is_alike = found.shape == shape and found.element == element and found.count == count
        if is_alike and (shape == Shape.VECTOR or ends_in_boolean):
            return each
    return NONE


@hr.func
def find_member(stream: Stream, types: TypeTable, outer: hr.u32, start: hr.u32, end: hr.u32) -> tuple[hr.u32, hr.u64]:
    """The type and offset of the member that these fields index."""
    offset = hr.u64(0)
    for position in range(start, end):
        index = stream.word(position)
        if types.all[outer].shape < Shape.ARRAY or index >= types.all[outer].count:
            return NONE, offset
        if types.all[outer].shape == Shape.ARRAY:
            outer = types.all[outer].element
            offset += hr.u64(index) * hr.u64(types.all[outer].stride)
        else:
            member = types.members[types.all[outer].first_member + index]
            outer = member.type
            offset += hr.u64(member.offset)
    return outer, offset


@hr.func
def read_instruction(
    stream: Stream, types: TypeTable, module: Module, rows: Rows, record: hr.u32, row: hr.u32, value_count: hr.u32
) -> hr.u32:
    """Gives its type, or `NONE` if the record is damaged."""
    start, end = stream.starts[record], stream.starts[record + 1]
    form = module.forms[stream.tags[record]]
    code, op, most, slot = stream.tags[record] & END, form.op, form.most, rows.starts[row]
    position, detail, fixed_count = start + form.skipped, 0, 0
    if op == Op.CALL:
        if code == Opcode.CALLBR:
            position += min(stream.word(start + 3), end - start)
        elif code == Opcode.CALL and stream.word(start + 1) & HAS_FAST_MATH_FLAGS != 0:
            position += 1
        detail = stream.word(position - 1)
        if detail >= len(types.all) or types.all[detail].shape != Shape.FUNCTION:
            return NONE
        fixed_count = types.all[detail].count
        rows.number[row] = module.by_value[stream.word(start)]

    count, first_type, last_type, vector_length = 0, NONE, NONE, 0
    while position < end and (count < most or most == ALL):
        value = value_count - stream.word(position)
        position += 1
        if op == Op.PHI:
            # A last field with no block after it holds flags.
            if position == end:
                break
            value = value_count - hr.u32(signed(stream.fields[position - 1]))
            position += 1
        elif op == Op.LOCAL:
            value = stream.word(position - 1)
        elif 0 < count <= fixed_count:
            parameter = types.members[types.all[detail].first_member + count - 1]
            if types.all[parameter.type].shape == Shape.METADATA:
                value = NONE
        elif count != form.untyped:
            if value < value_count:
                last_type = rows.type[rows.of_value[value]]
            else:
                last_type = stream.word(position)
                position += 1
            if count == 0:
                first_type = last_type
            if types.all[last_type].shape == Shape.VECTOR:
                vector_length = types.all[last_type].count
        rows.operands[slot + count] = value
        count += 1
    rows.starts[row + 1] = slot + count
    if count < form.least + fixed_count:
        return NONE

    rule, result = form.result, types.void
    if rule == Result.FIRST_OPERAND:
        result = first_type
    elif rule == Result.LAST_OPERAND:
        result = last_type
    elif rule != Result.VOID:
        result = stream.word(start if rule == Result.FIRST_FIELD else position)

    shape = Shape.VOID
    if op == Op.CALL:
        result = types.all[detail].element
    elif op == Op.LOCAL:
        detail, result = stream.word(start), types.pointer
    elif op == Op.ADDRESS:
        detail = stream.word(start + 1)
        if vector_length != 0 and types.all[result].shape != Shape.VECTOR:
            shape = Shape.VECTOR
    elif op == Op.CAST:
        detail = Cast.BITCAST if code == Opcode.FREEZE else stream.word(position + 1)
    elif op == Op.BINARY or op == Op.EXCHANGE:
        detail = stream.word(position)
    elif op == Op.COMPARE:
        detail, result = stream.word(position), types.boolean
        shape = Shape.VECTOR if vector_length != 0 else Shape.VOID
    elif op == Op.SELECT:
        if_true, if_false, condition = rows.operands[slot], rows.operands[slot + 1], rows.operands[slot + 2]
        rows.operands[slot], rows.operands[slot + 1], rows.operands[slot + 2] = condition, if_true, if_false
    elif op == Op.EXTRACT or op == Op.INSERT:
        member, offset = find_member(stream, types, first_type, position, end)
        rows.number[row] = offset
        if op == Op.EXTRACT or member == NONE:
            result = member
    elif op == Op.COMPARE_EXCHANGE:
        shape, result, vector_length = Shape.STRUCT, last_type, 2
    elif code == Opcode.EXTRACTELEMENT:
        result = types.all[first_type].element
    elif code == Opcode.SHUFFLEVECTOR:
        shape, result = Shape.VECTOR, types.all[first_type].element
    rows.detail[row] = detail
    return result if shape == Shape.VOID else find_type(types, shape, result, vector_length)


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
        stop = start + 4 + stream.word(start + 3)
    while position < min(stop, end):
        if stream.word(position) >= limit - entry:
            return NONE
        target = entry + stream.word(position)
        if bodies.last_source[target] != block:
            bodies.last_source[target] = block
            bodies.sources[count], bodies.targets[count] = block, target
            count += 1
        skips_one = code == Opcode.SWITCH or (code == Opcode.CALLBR and position == start + 2)
        position += 2 if skips_one else 1
    return count


@hr.func
def add_cases(
    stream: Stream, rows: Rows, bodies: Bodies, record: hr.u32, block: hr.u32, entry: hr.u32, count: hr.u32
) -> hr.u32:
    """Those of a `switch`. Gives the new count."""
    for position in range(stream.starts[record] + 3, stream.starts[record + 1] - 1, 2):
        bodies.cases[count].constant = rows.of_value[stream.word(position)]
        bodies.cases[count].source, bodies.cases[count].target = block, entry + stream.word(position + 1)
        count += 1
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
        if stream.tags[record] == Tag.WRAPPED_VALUE and stream.field(record, 1) < count:
            rows.of_record[record] = rows.of_value[stream.field(record, 1)]
    return True


@hr.kernel
def read_values(
    stream: Stream, types: TypeTable, module: Module, rows: Rows, bodies: Bodies, result: hr.Out[hr.u32]
) -> None:
    """One invocation reads it all. `result` gets the first damaged record or `NONE`, and counts edges and cases."""
    row, value_count, constant_type = module.symbol_count, module.symbol_count, NONE
    body, first_record, block, entry, limit, edges = 0, NONE, 0, 0, 0, 0
    for record in range(len(stream.tags)):
        tag = stream.tags[record]
        role, is_sound = module.forms[tag].role, True
        if role >= Role.CONSTANT:
            value_type = constant_type
            if role == Role.CONSTANT:
                is_sound = read_constant(stream, module.forms, rows, record, row)
                is_sound = is_sound and (row < module.shared_count or first_record != NONE)
            else:
                value_type = read_instruction(stream, types, module, rows, record, row, value_count)
                rows.block[row], rows.opcode[row] = block, tag & END
                is_sound = block < limit
                if tag & END == Opcode.BINARY and types.all[value_type].scalar_kind == Kind.FLOAT:
                    rows.opcode[row] = Opcode.FLOAT_BINARY
            if role == Role.TERMINATOR:
                edges = add_edges(stream, bodies, record, block, entry, limit, edges)
                if tag & END == Opcode.SWITCH:
                    result[2] = add_cases(stream, rows, bodies, record, block, entry, result[2])
                block += 1
            is_sound = is_sound and value_type < len(types.all) and edges != NONE
            rows.op[row] = module.forms[tag].op
            rows.type[row], rows.of_record[record] = value_type, row
            if role == Role.CONSTANT or types.all[value_type].shape != Shape.VOID:
                rows.of_value[value_count] = row
                value_count += 1
            row += 1
        elif tag == Tag.SET_TYPE:
            constant_type = stream.field(record, 0)
        elif tag == Tag.BODY:
            block_count = stream.field(record, 0)
            is_sound = first_record == NONE and 0 < block_count <= len(bodies.last_source) - block
            first_record, entry, limit = record, block, block + block_count
            bodies.all[body].first_row = row
            signature = types.all[module.body_types[body]]
            for member in range(signature.first_member, signature.first_member + signature.count):
                rows.op[row], rows.type[row] = Op.PARAMETER, types.members[member].type
                rows.starts[row + 1], rows.of_value[value_count] = rows.starts[row], row
                row += 1
                value_count += 1
        elif tag == Tag.BODY_END:
            is_sound = first_record != NONE and block == limit
            if is_sound:
                is_sound = resolve(stream, rows, bodies.all[body].first_row, row, first_record, record, value_count)
                bodies.all[body].end_row, bodies.all[body].end_block = row, block
            body, first_record, value_count = body + 1, NONE, module.shared_count
        if not is_sound:
            result[0] = record
            return
    rows.starts[row + 1] = rows.starts[row]
    result[0], result[1] = NONE, edges
