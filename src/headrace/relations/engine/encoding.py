"""Gives a plan's values their registers, and writes its instructions as words."""

import itertools
from collections.abc import Sequence

from headrace.relations.engine.assembler import Operation, Plan, Value
from headrace.relations.engine.joining import FIRST_REGISTER
from headrace.relations.engine.machine import Instruction, Opcode, PlanField

_MULTIPLYING = (Opcode.SCAN, Opcode.PAIR, Opcode.FOLLOW, Opcode.EXPAND)
"""These may give several batches for one, so theirs have new registers. The others work in place."""


def encode_plan(plan: Plan, subjects: Sequence[int], address: int, batch: int) -> tuple[list[int], int]:
    """Its words, to be put at `address`, and where its registers end. `subjects` has the address of each."""
    operations, fresh = plan.operations, itertools.count(FIRST_REGISTER, batch)
    read = dict.fromkeys(value for each in operations for value in _operands(each))
    constants = [value.constant for value in read if value.constant is not None]
    registers = {value: next(fresh) for value in read if value.constant is not None}
    last_use = {value: step for step, each in enumerate(operations) for value in _operands(each)}
    words, picks, back = [plan.source.address, 0, len(constants), *constants], next(fresh), 0
    words[PlanField.ENTRY] = 2 * (address + len(words))
    for step, (operation, subject) in enumerate(zip(operations, subjects, strict=True)):
        opcode, start = operation.opcode, address + len(words)
        left, right = (registers[each] if each else 0 for each in (operation.left, operation.right))
        key = [registers[each] for each in operation.key]
        result, place, moves = next(fresh), 0, list[int]()
        if opcode in _MULTIPLYING:
            place, right = next(fresh), right or next(fresh)
        if opcode in (*_MULTIPLYING, Opcode.FILTER):
            for value, register in registers.items():
                if value.constant is None and last_use.get(value, 0) > step:
                    registers[value] = register if opcode is Opcode.FILTER else next(fresh)
                    moves += picks, register, registers[value]
        for value, position in operation.loads.items():
            if value in last_use:
                moves += result, position, registers.setdefault(value, next(fresh))
        registers[operation.result] = result
        onward = back if opcode is Opcode.EMIT else 2 * (start + Instruction.LISTS + len(key) + len(moves))
        words += opcode, onward, back, subject, operation.detail, result, left, right, picks, place
        words += len(key), len(moves) // 3, *key, *moves
        if opcode in _MULTIPLYING:
            back = 2 * start + 1
    return words, next(fresh)


def _operands(operation: Operation) -> list[Value]:
    return [*filter(None, (operation.left, operation.right)), *operation.key]
