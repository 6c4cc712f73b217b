"""Kernel functions that run a plan: nested loops, written as instructions that backtrack.

A variable that comes from a row's mask stays in *lanes*, a base and a mask, until something needs its values one by
one. So a rule that only carries it along, or tests it against other masks, handles 32 tuples in a step.
"""

from headrace import lang as hr
from headrace.relations.engine.machine import (
    ALL_BITS,
    BASE_BITS,
    LANES,
    Descriptor,
    IndexField,
    Instruction,
    Machine,
    Opcode,
    Operator,
    PlanField,
    State,
    Worker,
)
from headrace.relations.engine.probing import find, gather, rows_of, slots_of

FIRST_REGISTER = len(Worker)
_BLOCKS_PER_WORKER = 4


@hr.func
def _power(base: hr.u32, exponent: hr.u32) -> hr.u32:
    result = 1
    for bit in range(32 - hr.leading_zeros(exponent)):
        result *= base if exponent >> bit & 1 != 0 else 1
        base *= base
    return result


@hr.func
def _compute(operator: hr.u32, sign: hr.u32, left: hr.u32, right: hr.u32) -> tuple[bool, hr.u32]:
    """Whether it holds or has a value, and that value. `sign` is the sign bit, or 0 for unsigned numbers."""
    is_less, holds, value = left ^ sign < right ^ sign, True, 0
    # Each is all ones for a negative number, so that `(x ^ negative) - negative` is its magnitude.
    left_negative, right_negative = 0 - ((left & sign) >> 31), 0 - ((right & sign) >> 31)
    if operator <= Operator.NOT_EQUAL:
        holds = (left == right) == (operator == Operator.EQUAL)
    elif operator <= Operator.AT_MOST:
        holds = is_less | ((left == right) & (operator == Operator.AT_MOST))
    elif operator <= Operator.SUBTRACT:
        value = left + right if operator == Operator.ADD else left - right
    elif operator == Operator.MULTIPLY:
        value = left * right
    elif operator <= Operator.REMAINDER:
        negative = left_negative ^ right_negative
        quotient = ((left ^ left_negative) - left_negative) // ((right ^ right_negative) - right_negative)
        quotient = (quotient ^ negative) - negative
        holds, value = right != 0, quotient if operator == Operator.DIVIDE else left - quotient * right
    elif operator == Operator.POWER:
        # A negative power is a fraction, unless the base is 1 or -1. Of 0 it is a division by zero.
        holds = (right_negative == 0) | (left != 0)
        value = _power(left, right) if (right_negative == 0) | (left + 1 <= 2) else 0
    elif operator <= Operator.OR:
        value = left & right if operator == Operator.AND else left | right
    elif operator == Operator.XOR:
        value = left ^ right
    elif operator <= Operator.SHIFT_RIGHT:
        value = left << right if operator == Operator.SHIFT_LEFT else (left ^ left_negative) >> right ^ left_negative
    else:
        value = left if is_less == (operator == Operator.MINIMUM) else right
    return holds, value


@hr.func
def _register(machine: Machine, own: hr.u32, field: hr.u32) -> hr.u32:
    return machine.heap[own + machine.code[field]]


@hr.func
def _lanes(machine: Machine, own: hr.u32, at: hr.u32) -> hr.u32:
    if machine.code[at + Instruction.MASK] == 0:
        return 1 << _register(machine, own, at + Instruction.LEFT) % LANES
    return _register(machine, own, at + Instruction.MASK)


@hr.func
def _narrow(machine: Machine, own: hr.u32, at: hr.u32, held: hr.u32) -> bool:
    kept = _lanes(machine, own, at) & (held ^ machine.code[at + Instruction.FLIP])
    machine.heap[own + machine.code[at + Instruction.RESULT]] = kept
    return kept != 0


@hr.func
def _load(machine: Machine, own: hr.u32, at: hr.u32, row: hr.u32) -> None:
    positions = at + Instruction.LISTS + machine.code[at + Instruction.KEY_WORDS]
    count, first = machine.code[at + Instruction.LOADED_WORDS], own + machine.code[at + Instruction.RESULT]
    gather(machine, row, positions, count, ALL_BITS, first)


@hr.func
def _probe(machine: Machine, own: hr.u32, at: hr.u32, last_bits: hr.u32) -> tuple[hr.u32, hr.u32]:
    """The slot's content for the key in the registers, and the address of its row."""
    key, count = own + machine.staging, machine.code[at + Instruction.KEY_WORDS]
    hashed = gather(machine, own, at + Instruction.LISTS, count, last_bits, key)
    _, entry, row = find(machine, machine.code[at + Instruction.SUBJECT], key, hashed, hashed)
    return entry, row


@hr.func
def _scan(machine: Machine, own: hr.u32, at: hr.u32) -> bool:
    source, row = machine.code[at + Instruction.SUBJECT], machine.heap[own + Worker.SOURCE]
    if row >= machine.heap[own + Worker.SOURCE_END]:
        count = machine.control[source + Descriptor.COUNT]
        block = min(count // (_BLOCKS_PER_WORKER * machine.most_workers) + 1, machine.block)
        row = count
        if hr.atomic_load(machine.control, State.NEXT_SOURCE) < count:
            row = hr.atomic_add(machine.control, State.NEXT_SOURCE, block)
        if row >= count:
            return False
        machine.heap[own + Worker.SOURCE_END] = min(row + block, count)
    machine.heap[own + Worker.SOURCE] = row + 1
    rows, stride = rows_of(machine, source)
    _load(machine, own, at, rows + row * stride)
    return True


@hr.func
def _lookup(machine: Machine, own: hr.u32, at: hr.u32, is_retry: bool) -> bool:
    index, cursor = machine.code[at + Instruction.SUBJECT], own + machine.code[at + Instruction.RIGHT]
    slots, last = slots_of(machine, index)
    entry = machine.heap[cursor]
    if not is_retry:
        entry, _ = _probe(machine, own, at, ALL_BITS)
    if entry == 0:
        return False
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    machine.heap[cursor] = machine.heap[slots + last + (entry & last)]
    _load(machine, own, at, rows + ((entry & last) - 1) * stride)
    return True


@hr.func
def _expand(machine: Machine, own: hr.u32, at: hr.u32, is_retry: bool) -> bool:
    mask = _register(machine, own, at + (Instruction.RIGHT if is_retry else Instruction.MASK))
    if mask == 0:
        return False
    machine.heap[own + machine.code[at + Instruction.RIGHT]] = mask & mask - 1
    value = _register(machine, own, at + Instruction.LEFT) + hr.trailing_zeros(mask)
    machine.heap[own + machine.code[at + Instruction.RESULT]] = value
    return True


@hr.func
def _test(machine: Machine, own: hr.u32, at: hr.u32, opcode: hr.u32) -> bool:
    """Runs an instruction that has at most one solution."""
    if opcode == Opcode.MEMBER:
        entry, row = _probe(machine, own, at, BASE_BITS)
        held = machine.heap[row + machine.code[at + Instruction.KEY_WORDS]] if entry != 0 else 0
        return _narrow(machine, own, at, held)
    left, right = _register(machine, own, at + Instruction.LEFT), _register(machine, own, at + Instruction.RIGHT)
    if opcode == Opcode.MATCH:
        return _narrow(machine, own, at, 1 << right % LANES if right & BASE_BITS == left else 0)
    holds, value = _compute(machine.code[at + Instruction.SUBJECT], machine.code[at + Instruction.FLIP], left, right)
    machine.heap[own + machine.code[at + Instruction.RESULT]] = value
    return holds


@hr.func
def join(machine: Machine, plan: hr.u32, own: hr.u32, most_steps: hr.u32) -> None:
    """Derives candidates until the source is used up. It pauses if they fill its room, or after `most_steps`."""
    jump = machine.heap[own + Worker.RESUME]
    if jump == 0:
        jump = machine.code[plan + PlanField.ENTRY]
        machine.heap[own + Worker.SOURCE_END] = 0
        for each in range(machine.code[plan + PlanField.CONSTANT_COUNT]):
            machine.heap[own + FIRST_REGISTER + each] = machine.code[plan + PlanField.CONSTANTS + each]
    width, first = machine.code[plan + PlanField.CANDIDATE_WORDS], own + machine.candidates
    candidate, steps = first, 0
    while jump != 0 and steps < most_steps:
        at, is_retry, succeeds = jump >> 1, jump & 1 != 0, True
        opcode = machine.code[at + Instruction.OPCODE]
        if opcode == Opcode.EMIT:
            if candidate + width > own + machine.claims:
                break
            hashed = gather(machine, own, at + Instruction.LISTS, width - 2, BASE_BITS, candidate)
            candidate += width
            machine.heap[candidate - 2], machine.heap[candidate - 1] = _lanes(machine, own, at), hashed
        elif opcode == Opcode.EXPAND:
            succeeds = _expand(machine, own, at, is_retry)
        elif opcode == Opcode.LOOKUP:
            succeeds = _lookup(machine, own, at, is_retry)
        elif opcode == Opcode.SCAN:
            succeeds = _scan(machine, own, at)
        else:
            succeeds = _test(machine, own, at, opcode)
        jump = machine.code[at + (Instruction.SUCCESS if succeeds else Instruction.FAILURE)]
        steps += 1
    machine.heap[own + Worker.RESUME], machine.heap[own + Worker.FILLED] = jump, candidate - first
    hr.atomic_add(machine.control, State.CANDIDATES, (candidate - first) // width)
    hr.atomic_add(machine.control, State.STEPS, steps)
    if jump != 0:
        hr.atomic_or(machine.control, State.IS_SUSPENDED, 1)
