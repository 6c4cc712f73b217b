"""Decides whether a kernel runs in gangs, and finds how each of its values differs between the lanes."""

import math
from enum import IntEnum

from headrace.backends.cpu.gangs.webs import Webs, split_into_webs
from headrace.ir import nodes, walk
from headrace.ir.lowering.axes import NO_ELEMENT
from headrace.ir.nodes import Body, Expression, IdKind, Statement
from headrace.ir.operators import BinaryOperator, SubgroupOperator
from headrace.ir.passes.inlining import inline_all
from headrace.ir.types import SUBGROUP_SIZE, Scalar
from headrace.ir.validation import ValidatedProgram

_FEWEST_LANES = 4
_MOST_LANES = 32
"""With more, the values that a loop carries no longer fit the registers."""
_MOST_LANES_WITHOUT_LOOPS = 64
"""More lanes share the cost of each check of bounds."""
_MOST_NODES = 3000
"""Code for gangs is several times as long, and past this would take LLVM too long."""
_WORDS = (Scalar.U32, Scalar.I32)


class Spread(IntEnum):
    """How a value differs between the lanes."""

    UNIFORM = 0
    CONSECUTIVE = 1
    """A 32-bit integer that rises by one from each lane to the next, and wraps."""
    VARYING = 2


def plan_gangs(program: ValidatedProgram) -> "Plan | None":
    """None if gangs would not help, or if the lanes might part ways in a loop."""
    shape = program.additions.workgroup_shape if program.additions else (program.workgroup_size,)
    most = _MOST_LANES if program.has_loops or program.has_barrier else _MOST_LANES_WITHOUT_LOOPS
    lanes = SUBGROUP_SIZE if program.has_subgroups else math.gcd(shape[-1], most)
    if lanes < _FEWEST_LANES or not (len(shape) > 1 or program.has_barrier or _has_floats_and_loops(program)):
        return None
    if (entry := inline_all(program.lowered, most_nodes=_MOST_NODES)) is None:
        return None
    plan = Plan(split_into_webs(entry), lanes)
    # Without barriers or axes, LLVM does better with an invocation that has a run of memory to itself.
    return plan if plan.stays_together and (len(shape) > 1 or program.has_barrier or not plan.gathers_in_loop) else None


def _has_floats_and_loops(program: ValidatedProgram) -> bool:
    locals_ = (each for function in (program.entry, *program.functions.values()) for each in function.locals)
    return program.has_loops and any(isinstance(each.type, Scalar) and each.type.is_float for each in locals_)


def guarded(index: Expression) -> tuple[list[Expression], Expression]:
    """The conditions without which an index of several axes is out of bounds, and its value when they hold."""
    if not (isinstance(index, nodes.Select) and index.if_false == NO_ELEMENT):
        return [], index
    conditions, pending = [], [index.condition]
    while pending:
        if isinstance(each := pending.pop(), nodes.Binary) and each.operator is BinaryOperator.BIT_AND:
            pending += each.left, each.right
        else:
            conditions.append(each)
    return conditions, index.if_true


class Plan:
    def __init__(self, webs: Webs, lanes: int) -> None:
        self.function, self.reassigned, self.lasting = webs
        self.lanes, self.scope = lanes, self.function.scope()
        self.local_arrays = {array.name for array in self.function.local_arrays}
        has_loops = any(isinstance(each, nodes.For | nodes.Loop) for each in walk.statements(self.function.body))
        self.streamed = set() if has_loops else {each.name for each in self.function.parameters}
        """The buffers in which the next gangs are likely to go on where this one ends."""
        self._given = {each.name: Spread.UNIFORM for each in self.function.parameters if isinstance(each.type, Scalar)}
        self.spreads = dict(self._given)
        self.stays_together = True
        """Whether all lanes that enter a loop run it alike, and all reach each barrier."""
        self.gathers_in_loop = False
        before = None
        while before != self.spreads:
            before = dict(self.spreads)
            walk.run(self._body(self.function.body, is_masked=False, may_jump=None))

    def spread(self, node: Expression) -> Spread:
        match node:
            case nodes.Variable():
                return self.spreads.get(node.name, Spread.UNIFORM)
            case nodes.Id():
                return Spread.UNIFORM if node.kind is IdKind.GROUP else Spread.CONSECUTIVE
            case nodes.Load() if node.buffer in self.local_arrays:
                return Spread.VARYING
            case nodes.Binary(
                BinaryOperator.FLOOR_DIVIDE | BinaryOperator.MODULO, left, nodes.Constant(_, divisor)
            ) if self._starts_at_a_multiple(left) and divisor and not divisor % self.lanes:
                return Spread.CONSECUTIVE if node.operator is BinaryOperator.MODULO else Spread.UNIFORM
        operands = list(map(self.spread, walk.operands(node)))
        if not any(operands):
            return Spread.UNIFORM
        match node, operands:
            case nodes.Binary(BinaryOperator.ADD), [_, _] if sum(operands) == Spread.CONSECUTIVE:
                return Spread.CONSECUTIVE
            case nodes.Binary(BinaryOperator.SUBTRACT), [Spread.CONSECUTIVE, Spread.UNIFORM]:
                return Spread.CONSECUTIVE
            case nodes.Cast(kind), [Spread.CONSECUTIVE] if kind in _WORDS:
                return Spread.CONSECUTIVE
        return Spread.VARYING

    @staticmethod
    def _starts_at_a_multiple(node: Expression) -> bool:
        """Of the number of lanes."""
        return isinstance(node, nodes.Id) and node.kind is not IdKind.GROUP

    def _assign(self, name: str, spread: Spread, *, is_masked: bool) -> None:
        # The only assignment of a web may ignore the mask: a lane that skips it cannot reach a use.
        if self.spreads.setdefault(name, spread) != spread or (is_masked and name in self.reassigned):
            self.spreads[name] = Spread.VARYING

    def _body(self, body: Body, *, is_masked: bool, may_jump: bool | None) -> walk.Steps[None]:
        """`may_jump` is None outside loops, and else says whether all the lanes of the innermost are here."""
        for statement in body:
            if may_jump is not None:
                self.gathers_in_loop |= self._gathers(statement)
            match statement:
                case nodes.If():
                    parts = False
                    for position, inner in enumerate(walk.bodies(statement)):
                        parts |= any(
                            self.spread(each.condition) for each in statement.branches[position : position + 1]
                        )
                        yield self._body(inner, is_masked=is_masked or parts, may_jump=may_jump and not parts)
                case nodes.For() | nodes.Loop():
                    self.stays_together &= not any(map(self.spread, walk.operands(statement)))
                    for name in walk.targets(statement):
                        self._assign(name, Spread.UNIFORM, is_masked=is_masked)
                    yield self._body(statement.body, is_masked=is_masked, may_jump=True)
                case nodes.Block():
                    yield self._body(statement.body, is_masked=is_masked, may_jump=may_jump)
                case nodes.Break() | nodes.Continue():
                    self.stays_together &= bool(may_jump)
                case nodes.Return():
                    self.stays_together &= not is_masked or may_jump is None
                case nodes.Assign():
                    self._assign(statement.target, self.spread(statement.value), is_masked=is_masked)
                case nodes.Atomic():
                    self._assign(statement.target, Spread.VARYING, is_masked=is_masked)
                case nodes.Subgroup():
                    is_shuffle = statement.operator is SubgroupOperator.SHUFFLE
                    varies = is_shuffle and self.spread(statement.operands[1])
                    self._assign(statement.target, Spread.VARYING if varies else Spread.UNIFORM, is_masked=is_masked)
            if isinstance(statement, nodes.Barrier | nodes.Subgroup):
                self.stays_together &= not is_masked

    def _gathers(self, statement: Statement) -> bool:
        return any(
            self.spread(guarded(node.index)[1]) is Spread.VARYING
            for node in (statement, *walk.expressions(walk.operands(statement)))
            if isinstance(node, nodes.Load | nodes.Store | nodes.Atomic)
        )
