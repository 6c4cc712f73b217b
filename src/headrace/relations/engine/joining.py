"""Kernel functions that run a plan: nested loops over batches of bindings, as instructions that backtrack.

A batch pays for decoding an instruction once, and lets a CPU overlap the cache misses of its probes. Vectors may move
while a join is suspended, so no address is kept from one instruction to the next.
"""

from headrace import lang as hr
from headrace.relations.engine.arithmetic import compute
from headrace.relations.engine.machine import (
    ALL_BITS,
    MOVE_SIZE,
    Descriptor,
    IndexField,
    Instruction,
    Machine,
    Move,
    Opcode,
    PlanField,
    State,
    Worker,
)
from headrace.relations.engine.probing import READING, find, row_of, rows_of, slots_of, stage

FIRST_REGISTER = 16
_STEPS_PER_INSTRUCTION = 4


@hr.func
def _scan(machine: Machine, own: hr.u32, at: hr.u32) -> hr.u32:
    source, result = machine.code[at + Instruction.SUBJECT], own + machine.code[at + Instruction.RESULT]
    total = machine.control[source + Descriptor.COUNT]
    first, share = total, min(total // machine.most_workers + 1, machine.batch)
    if hr.atomic_load(machine.control, State.NEXT_SOURCE) < total:
        first = min(hr.atomic_add(machine.control, State.NEXT_SOURCE, share), total)
    rows, stride = rows_of(machine, source)
    count = min(share, total - first)
    for each in range(count):
        machine.heap[result + each] = rows + (first + each) * stride
    return count


@hr.func
def _pair(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32, is_retry: bool) -> hr.u32:
    """Its place is the bindings that wait, and the rows that the last of them has met."""
    result, picks = own + machine.code[at + Instruction.RESULT], own + machine.code[at + Instruction.PICKS]
    vector, place = machine.code[at + Instruction.SUBJECT], own + machine.code[at + Instruction.PLACE]
    rows, stride = rows_of(machine, vector)
    total, found = machine.control[vector + Descriptor.COUNT], 0
    waiting, met = machine.heap[place] if is_retry else count, machine.heap[place + 1] if is_retry else 0
    while waiting != 0 and found < machine.batch:
        if met < total:
            machine.heap[result + found], machine.heap[picks + found] = rows + met * stride, own + waiting - 1
            found, met = found + 1, met + 1
        else:
            waiting, met = waiting - 1, 0
    machine.heap[place], machine.heap[place + 1] = waiting, met
    return found


@hr.func
def _follow(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32, is_retry: bool) -> hr.u32:
    """Takes one step along each of many chains at a time. `LEFT` and `RIGHT` are a stack of the unfinished ones."""
    cursors, owners = own + machine.code[at + Instruction.LEFT], own + machine.code[at + Instruction.RIGHT]
    result, picks = own + machine.code[at + Instruction.RESULT], own + machine.code[at + Instruction.PICKS]
    index, place = machine.code[at + Instruction.SUBJECT], own + machine.code[at + Instruction.PLACE]
    slots, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    waiting, found = machine.heap[place] if is_retry else 0, 0
    for each in range(0 if is_retry else count):
        cursor = machine.heap[cursors + each]
        machine.heap[cursors + waiting], machine.heap[owners + waiting] = cursor, each
        waiting += hr.u32(cursor != 0)
    while waiting != 0 and found < machine.batch:
        top = waiting
        waiting -= min(waiting, machine.batch - found)
        for each in range(waiting, top):
            cursor, owner = machine.heap[cursors + each], machine.heap[owners + each]
            machine.heap[result + found], machine.heap[picks + found] = rows + (cursor - 1) * stride, own + owner
            found += 1
            cursor = machine.heap[slots + last + cursor]
            machine.heap[cursors + waiting], machine.heap[owners + waiting] = cursor, owner
            waiting += hr.u32(cursor != 0)
    machine.heap[place] = waiting
    return found


@hr.func
def _expand(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32, is_retry: bool) -> hr.u32:
    """It uses up the masks, from the last binding to the first."""
    bases, masks = own + machine.code[at + Instruction.LEFT], own + machine.code[at + Instruction.RIGHT]
    result, picks = own + machine.code[at + Instruction.RESULT], own + machine.code[at + Instruction.PICKS]
    place = own + machine.code[at + Instruction.PLACE]
    waiting, found = machine.heap[place] if is_retry else count, 0
    for _ in range(machine.batch):
        if waiting == 0:
            break
        mask = machine.heap[masks + waiting - 1]
        machine.heap[result + found] = machine.heap[bases + waiting - 1] + hr.trailing_zeros(mask)
        machine.heap[picks + found] = own + waiting - 1
        found += 1
        machine.heap[masks + waiting - 1] = mask & mask - 1
        waiting -= hr.u32(mask & mask - 1 == 0)
    machine.heap[place] = waiting
    return found


@hr.func
def _filter(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32) -> hr.u32:
    tested, picks = own + machine.code[at + Instruction.LEFT], own + machine.code[at + Instruction.PICKS]
    kept = 0
    for each in range(count):
        machine.heap[picks + kept] = own + each
        kept += hr.u32(machine.heap[tested + each] != 0)
    return kept


@hr.func
def _compute(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32) -> None:
    operator, sign = machine.code[at + Instruction.SUBJECT], machine.code[at + Instruction.DETAIL]
    left, right = machine.code[at + Instruction.LEFT], machine.code[at + Instruction.RIGHT]
    result = machine.code[at + Instruction.RESULT]
    for each in range(own, own + count):
        machine.heap[each + result] = compute(operator, sign, machine.heap[each + left], machine.heap[each + right])


@hr.func
def _probe(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32) -> None:
    index, result = machine.code[at + Instruction.SUBJECT], own + machine.code[at + Instruction.RESULT]
    found, key_words = own + machine.found, machine.code[at + Instruction.KEY_WORDS]
    wants_mask = machine.code[at + Instruction.DETAIL] != ALL_BITS
    _, last = slots_of(machine, index)
    rows, stride = rows_of(machine, machine.code[index + IndexField.ROWS])
    find(machine, index, own + machine.staging, count, READING, 0, found)
    for each in range(count):
        entry = machine.heap[found + 2 * each + 1] & last
        if wants_mask and entry != 0:
            entry = machine.heap[row_of(entry, last, rows, stride) + key_words]
        machine.heap[result + each] = entry


@hr.func
def _move(machine: Machine, own: hr.u32, at: hr.u32, count: hr.u32) -> None:
    first = at + Instruction.LISTS + machine.code[at + Instruction.KEY_WORDS]
    for number in range(machine.code[at + Instruction.MOVE_COUNT]):
        move = first + number * MOVE_SIZE
        addresses, target = own + machine.code[move + Move.ADDRESSES], own + machine.code[move + Move.TARGET]
        offset = machine.code[move + Move.OFFSET]
        for each in range(count):
            machine.heap[target + each] = machine.heap[machine.heap[addresses + each] + offset]


@hr.func
def join(machine: Machine, plan: hr.u32, own: hr.u32, most_steps: hr.u32) -> None:
    """Derives candidates until the source is used up. It pauses if they fill its room, or after `most_steps`."""
    jump, count = machine.heap[own + Worker.RESUME], machine.heap[own + Worker.BINDINGS]
    if jump == 0:
        jump = machine.code[plan + PlanField.ENTRY]
        for number in range(machine.code[plan + PlanField.CONSTANT_COUNT]):
            register = own + FIRST_REGISTER + number * machine.batch
            constant = machine.code[plan + PlanField.CONSTANTS + number]
            for each in range(machine.batch):
                machine.heap[register + each] = constant
    candidates, steps = 0, 0
    while jump != 0 and steps < most_steps:
        at, is_retry, before = jump >> 1, jump & 1 != 0, count
        opcode = machine.code[at + Instruction.OPCODE]
        if opcode >= Opcode.PROBE:
            key_words = machine.code[at + Instruction.KEY_WORDS]
            width = key_words + 2
            keys = machine.staging if opcode == Opcode.PROBE else machine.candidates + candidates * width
            if keys + count * width > machine.claims:
                break
            last_bits = machine.code[at + Instruction.DETAIL]
            stage(machine, own, 1, count, at + Instruction.LISTS, key_words, last_bits, own + keys)
            if opcode == Opcode.PROBE:
                _probe(machine, own, at, count)
            else:
                values = own + machine.code[at + Instruction.LEFT]
                for each in range(count):
                    machine.heap[own + keys + each * width + key_words] = machine.heap[values + each]
                candidates += count
        elif opcode == Opcode.COMPUTE:
            _compute(machine, own, at, count)
        elif opcode == Opcode.FILTER:
            count = _filter(machine, own, at, count)
        elif opcode == Opcode.EXPAND:
            count = _expand(machine, own, at, count, is_retry)
        elif opcode == Opcode.FOLLOW:
            count = _follow(machine, own, at, count, is_retry)
        elif opcode == Opcode.PAIR:
            count = _pair(machine, own, at, count, is_retry)
        else:
            count = _scan(machine, own, at)
        if opcode < Opcode.FILTER or count < before:
            _move(machine, own, at, count)
        jump = machine.code[at + (Instruction.ONWARD if count != 0 else Instruction.BACK)]
        steps += count + _STEPS_PER_INSTRUCTION
    machine.heap[own + Worker.RESUME], machine.heap[own + Worker.BINDINGS] = jump, count
    machine.heap[own + Worker.CANDIDATES] = candidates
    hr.atomic_add(machine.control, State.CANDIDATES, candidates)
    hr.atomic_add(machine.control, State.STEPS, steps)
    if jump != 0:
        hr.atomic_or(machine.control, State.IS_SUSPENDED, 1)
