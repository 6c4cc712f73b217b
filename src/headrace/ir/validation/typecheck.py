"""Names, types, access modes and definite assignment in one function."""

import re
from collections.abc import Sequence
from typing import assert_never

from headrace.errors import Diagnostic
from headrace.ir import nodes, walk
from headrace.ir.codes import Code
from headrace.ir.nodes import Body, Expression, Function, Node, Statement
from headrace.ir.operators import (
    FLOATS,
    INTEGERS,
    NUMBERS,
    OPERAND_TYPES,
    SHIFTS,
    VALUES,
    SubgroupOperator,
    result_type,
)
from headrace.ir.types import Access, Buffer, Scalar

_NAME = re.compile(r"(?!\d|(True|False)$)[\w.$\x80-\ud7ff\ue000-\U0010ffff]+")
_WORDS = (Scalar.U32, Scalar.I32)
_INSTEAD = {
    ("/", False): "integers divide with `//`; for a fraction, cast both sides with `hr.f32(...)`.",
    ("//", True): "for floats, write `hr.floor(x / y)`.",
    ("%", True): "for floats, write `x - y * hr.floor(x / y)`.",
    ("pow", False): "an integer takes only a constant exponent up to 16; shift, or cast both sides with `hr.f32(...)`.",
}
"""By operator, and whether its left side is a float."""
_UNREACHABLE = -1
"""All bits set: in unreachable code, every variable counts as assigned."""


class TypeChecker:
    """A type of `None` stands for an error already reported, so that one fault gives one error."""

    def __init__(self, function: Function, functions: dict[str, Function]) -> None:
        self._function = function
        self._functions = functions
        self._scope = function.scope()
        self._errors: list[Diagnostic] = []
        self._positions = {name: position for position, name in enumerate(self._scope)}
        # A bit per variable that is assigned on every path to here.
        self._assigned = sum({1 << self._positions[parameter.name] for parameter in function.parameters})
        # Per enclosing loop, what is assigned on every path that leaves it.
        self._exits: list[int] = []

    def check(self) -> list[Diagnostic]:
        function = self._function
        self._check_declarations()
        walk.run(self._body(function.body))
        if function.results and self._assigned != _UNREACHABLE:
            message = f"`{function.name}` can end without returning a value"
            self._report(Code.MISSING_RETURN, function, message, "end every path with `return`.")
        return self._errors

    def _report(self, code: Code, node: Node, message: str, fix: str) -> None:
        self._errors.append(code.at(node.location, message, fix))

    def _check_declarations(self) -> None:
        function = self._function
        named: list[nodes.Declaration | nodes.FixedArray] = [*function.parameters, *function.locals]
        seen: set[str] = set()
        for node in (*named, *function.arrays):
            if node.name in seen:
                self._report(Code.DUPLICATE_NAME, node, f"`{node.name}` is declared twice", "rename one of them.")
            seen.add(node.name)
            declared = self._scope[node.name]
            if declared is Scalar.U8 or (isinstance(declared, Buffer) and declared.element is Scalar.BOOL):
                message = f"`{node.name}` cannot be {declared}"
                self._report(
                    Code.BAD_DECLARATION,
                    node,
                    message,
                    "use u8 in a buffer, which takes an array of bool too, and u32 or bool outside one.",
                )
        for name in (function.name, *self._scope):
            if not _NAME.fullmatch(name):
                self._report(Code.BAD_DECLARATION, function, f"{name!r} is no name", "use letters, digits and `_`.")
        for local in function.locals:
            if isinstance(local.type, Buffer):
                self._report(
                    Code.BAD_DECLARATION, local, f"the local `{local.name}` is a buffer", "make it a parameter."
                )
        for array in function.arrays:
            if array.length < 1:
                self._report(Code.BAD_WORKGROUP, array, f"`{array.name}` is empty", "give it a length of 1 or more.")
        if Scalar.U8 in function.results:
            self._report(Code.BAD_DECLARATION, function, "a result cannot be u8", "return u32.")

    def _body(self, body: Body) -> walk.Steps[None]:
        for statement in body:
            match statement:
                case nodes.If():
                    yield self._if(statement)
                case nodes.For() | nodes.Loop():
                    yield self._loop(statement)
                case nodes.Block():
                    yield self._body(statement.body)
                case _:
                    self._simple(statement)

    def _if(self, statement: nodes.If) -> walk.Steps[None]:
        if not statement.branches:
            self._report(Code.BAD_CONTROL_FLOW, statement, "an `if` has no branch", "give it one, or use a block.")
        for branch in statement.branches:
            self._condition(branch.condition)
        before, after = self._assigned, _UNREACHABLE
        for body in walk.bodies(statement):
            self._assigned = before
            yield self._body(body)
            after &= self._assigned
        self._assigned = after

    def _loop(self, statement: nodes.For | nodes.Loop) -> walk.Steps[None]:
        self._exits.append(self._assigned if isinstance(statement, nodes.For) else _UNREACHABLE)
        if isinstance(statement, nodes.For):
            bound = self._one_of(statement.start, INTEGERS, "the start of a range")
            self._expect(statement.stop, bound, "the end of this range")
            self._assign(statement, statement.variable, bound)
        yield self._body(statement.body)
        self._assigned = self._exits.pop()

    def _simple(self, statement: Statement) -> None:
        match statement:
            case nodes.Assign():
                self._assign(statement, statement.target, self._type(statement.value))
            case nodes.Store():
                buffer = self._access(statement)
                wanted = buffer.value_type if buffer else None
                self._expect(statement.value, wanted, f"a value stored in `{statement.buffer}`")
            case nodes.Atomic():
                self._atomic(statement)
            case nodes.Call():
                self._call(statement)
            case nodes.Return():
                results = self._function.results
                if statement.values and not results:
                    fix = "a kernel stores its results in an `Out` buffer; a func declares them, as in `-> hr.f32`."
                    self._report(Code.TYPE_MISMATCH, statement, f"`{self._function.name}` returns nothing", fix)
                elif self._count(Code.TYPE_MISMATCH, statement, statement.values, len(results), "returned value"):
                    for value, result in zip(statement.values, results, strict=True):
                        self._expect(value, result, "the returned value")
                self._assigned = _UNREACHABLE
            case nodes.Break() | nodes.Continue() if not self._exits:
                self._report(Code.BAD_CONTROL_FLOW, statement, "a jump outside any loop", "use `return`.")
            case nodes.Break() | nodes.Continue():
                if isinstance(statement, nodes.Break):
                    self._exits[-1] &= self._assigned
                self._assigned = _UNREACHABLE
            case nodes.Barrier():
                pass
            case nodes.Subgroup():
                self._subgroup(statement)
            case nodes.Print() | nodes.Assert():
                if isinstance(statement, nodes.Assert):
                    self._condition(statement.condition)
                self._count(Code.BAD_CALL, statement, statement.texts, len(statement.values) + 1, "text")
                for value in statement.values:
                    self._type(value)
            case _:
                raise TypeError(f"not an IR statement: {statement!r}")

    def _atomic(self, atomic: nodes.Atomic) -> None:
        buffer = self._access(atomic)
        element = buffer.element if buffer else None
        if element and element not in _WORDS:
            fix = "use a buffer of u32 or i32; for a sum, store each subgroup's `hr.subgroup_sum`, and add those."
            self._report(Code.BAD_ATOMIC, atomic, f"an atomic on a buffer of {element}", fix)
            element = None
        self._count(Code.BAD_ATOMIC, atomic, atomic.operands, atomic.operator.operand_count, "operand")
        for operand in atomic.operands:
            self._expect(operand, element, "the operand of this atomic")
        self._assign(atomic, atomic.target, element)

    def _subgroup(self, node: nodes.Subgroup) -> None:
        operator, result = node.operator, None
        if self._count(Code.BAD_CALL, node, node.operands, 1 + (operator is SubgroupOperator.SHUFFLE), "operand"):
            if operator is SubgroupOperator.BALLOT:
                self._condition(node.operands[0])
                result = Scalar.U32
            else:
                result = self._one_of(node.operands[0], NUMBERS, f"the operand of `subgroup_{operator.value}`")
            for lane in node.operands[1:]:
                self._expect(lane, Scalar.U32, "a lane")
        self._assign(node, node.target, result)

    def _call(self, call: nodes.Call) -> None:
        callee = self._functions.get(call.function)
        results: Sequence[Scalar | None] = [None] * len(call.targets)
        if callee is None:
            message = f"a call to the unknown function `{call.function}`"
            fix = (
                "add it to the program, or correct the name. Only `hr.Kernel` links registered ops, so for a program "
                "that calls one, give `hr.Kernel(program).program` to `ir.validate` and `ir.optimize`."
            )
            self._report(Code.UNKNOWN_FUNCTION, call, message, fix)
        elif self._count(Code.BAD_CALL, call, call.arguments, len(callee.parameters), "argument"):
            for argument, parameter in zip(call.arguments, callee.parameters, strict=True):
                self._argument(argument, parameter, f"`{parameter.name}` of `{callee.name}`")
        if callee and self._count(Code.BAD_CALL, call, call.targets, len(callee.results), "result"):
            results = callee.results
        for target, result in zip(call.targets, results, strict=True):
            self._assign(call, target, result)

    def _argument(self, argument: Expression, parameter: nodes.Declaration, role: str) -> None:
        wanted = parameter.type
        if isinstance(wanted, Scalar):
            self._expect(argument, wanted, role)
        elif not isinstance(argument, nodes.Variable):
            self._report(Code.TYPE_MISMATCH, argument, f"{role} is {wanted}, not a scalar", "pass a buffer.")
        else:
            given = self._buffer(argument, argument.name, writes=wanted.access is Access.OUT)
            if given and given.element is not wanted.element:
                self._report(Code.TYPE_MISMATCH, argument, f"{role} is {wanted}, not {given}", "make the two agree.")

    def _count(self, code: Code, node: Node, items: Sequence[object], wanted: int, noun: str) -> bool:
        if len(items) != wanted:
            self._report(code, node, f"expected {wanted} {noun}(s), found {len(items)}", "match the signature.")
        return len(items) == wanted

    def _assign(self, statement: Statement, target: str, given: Scalar | None) -> None:
        wanted = self._scalar(statement, target)
        if wanted and given and wanted is not given:
            fix = f"cast with `{_cast(wanted)}`, or use another variable."
            if _wider(wanted, given) is given:
                fix = (
                    f"give `{target}` that type where it is first assigned, as in `{target} = hr.{given}(0)`; or {fix}"
                )
            self._report(Code.TYPE_MISMATCH, statement, f"`{target}` is {wanted}, but is assigned {given}", fix)
        if wanted:
            self._assigned |= 1 << self._positions[target]

    def _is_known(self, node: Node, name: str) -> bool:
        if name not in self._scope:
            self._report(Code.UNKNOWN_NAME, node, f"unknown name `{name}`", "declare it, or correct the spelling.")
        return name in self._scope

    def _scalar(self, node: Node, name: str) -> Scalar | None:
        if isinstance(found := self._scope.get(name), Scalar):
            return found
        if self._is_known(node, name):
            self._report(Code.TYPE_MISMATCH, node, f"the buffer `{name}` is used as a scalar", "index it.")
        return None

    def _buffer(self, node: Node, name: str, *, writes: bool) -> Buffer | None:
        if isinstance(found := self._scope.get(name), Buffer):
            if writes and found.access is Access.IN:
                fix = f"declare it `hr.Out[hr.{found.element}]`."
                self._report(Code.WRITE_TO_INPUT, node, f"a write to the read-only buffer `{name}`", fix)
            return found
        if self._is_known(node, name):
            self._report(Code.TYPE_MISMATCH, node, f"the scalar `{name}` is used as a buffer", "use an In or Out.")
        return None

    def _access(self, node: nodes.Load | nodes.Store | nodes.Atomic) -> Buffer | None:
        self._index(node.index)
        return self._buffer(node, node.buffer, writes=not isinstance(node, nodes.Load))

    def _index(self, index: Expression) -> None:
        index_type = self._type(index)
        if index_type and index_type not in _WORDS:
            self._report(Code.BAD_INDEX, index, f"an index is u32 or i32, not {index_type}", "cast with `hr.u32(...)`.")
        elif index_type and isinstance(index, nodes.Constant) and index.value < 0:
            fix = "count from the start: the last element is at `len(buffer) - 1`, or `buffer.shape[axis] - 1`."
            self._report(Code.BAD_INDEX, index, f"the index {index.value} is negative", fix)

    def _condition(self, condition: Expression) -> None:
        if (given := self._type(condition)) and given is not Scalar.BOOL:
            self._report(Code.TYPE_MISMATCH, condition, f"a condition is bool, not {given}", "compare it: `x != 0`.")

    def _expect(self, expression: Expression, wanted: Scalar | None, role: str) -> Scalar | None:
        given = self._type(expression)
        if wanted and given and given is not wanted:
            message = f"{role} must be {wanted}, not {given}"
            self._report(Code.TYPE_MISMATCH, expression, message, f"cast with `{_cast(wanted)}`.")
        return given if given is wanted else None

    def _one_of(self, expression: Expression, allowed: Sequence[Scalar], role: str) -> Scalar | None:
        given = self._type(expression)
        if given and given not in allowed:
            message = f"{role} must be {_either(allowed)}, not {given}"
            self._report(Code.TYPE_MISMATCH, expression, message, f"cast with `{_cast(allowed[0])}`.")
            return None
        return given

    def _type(self, node: Expression) -> Scalar | None:
        match node:
            case nodes.Variable():
                found = self._scalar(node, node.name)
                if found and not self._assigned >> self._positions[node.name] & 1:
                    message = f"`{node.name}` may be read before it is assigned"
                    self._report(Code.UNASSIGNED, node, message, "assign it on every path to here.")
                return found
            case nodes.Constant():
                if node.type in VALUES and node.type.holds(node.value):
                    return node.type
                fix = "use a value in range, or a type that holds it, as in `hr.u64(4294967296)`."
                if node.value < 0 and not node.type.is_signed:
                    fix = "an integer is unsigned unless you say otherwise: write `hr.i32(-1)`, or subtract: `x - 1`."
                self._report(Code.LITERAL_RANGE, node, f"{_brief(node.value)} does not fit {node.type}", fix)
                return None
            case nodes.Binary():
                return self._binary(node)
            case nodes.Load():
                buffer = self._access(node)
                return buffer.value_type if buffer else None
            case nodes.Id():
                return Scalar.U32
            case nodes.Length() | nodes.Extent() | nodes.Position():
                self._buffer(node, node.buffer, writes=False)
                for index in walk.operands(node):
                    self._index(index)
                return Scalar.U32
            case nodes.FusedMultiplyAdd():
                left = self._one_of(node.left, FLOATS, "the first operand of `fma`")
                others = [self._expect(each, left, "each operand of `fma`") for each in (node.right, node.addend)]
                return left if all(others) else None
            case nodes.Unary():
                role = f"the operand of `{node.operator.value}`"
                operand = self._one_of(node.operand, OPERAND_TYPES[node.operator], role)
                return operand and result_type(node.operator, operand)
            case nodes.Select():
                self._condition(node.condition)
                return self._expect(node.if_false, self._type(node.if_true), "the `else` side")
            case nodes.Cast() | nodes.Bitcast():
                allowed: Sequence[Scalar] = VALUES
                if isinstance(node, nodes.Bitcast):
                    allowed = [kind for kind in NUMBERS if kind.bits == max(node.type.bits, 32)]
                self._one_of(node.operand, allowed, "the operand of this cast")
                if node.type in allowed:
                    return node.type
                self._report(Code.TYPE_MISMATCH, node, f"no such cast to {node.type}", f"use {' or '.join(allowed)}.")
                return None
            case _:
                assert_never(node)

    def _binary(self, node: nodes.Binary) -> Scalar | None:
        symbol, allowed = f"`{node.operator.value}`", OPERAND_TYPES[node.operator]
        left, right = self._type(node.left), self._type(node.right)
        if left and left not in allowed:
            fix = _INSTEAD.get((node.operator.value, left.is_float), f"cast with `{_cast(allowed[0])}`.")
            self._report(
                Code.TYPE_MISMATCH, node.left, f"the left side of {symbol} must be {_either(allowed)}, not {left}", fix
            )
        elif right and node.operator in SHIFTS and right not in INTEGERS:
            self._report(
                Code.TYPE_MISMATCH,
                node.right,
                f"a shift count must be an integer, not {right}",
                "cast with `hr.u32(...)`.",
            )
        elif left and right and node.operator not in SHIFTS and left is not right:
            message = f"the right side of {symbol}, like the left, must be {left}, not {right}"
            self._report(Code.TYPE_MISMATCH, node.right, message, self._widening(node, left, right))
        elif left and right:
            return result_type(node.operator, left)
        return None

    def _widening(self, node: nodes.Binary, left: Scalar, right: Scalar) -> str:
        """The cast that loses least. The usual cause is a variable that took its type from a bare literal."""
        widens_right = _wider(left, right) is left or right not in OPERAND_TYPES[node.operator]
        side, narrow, wide = ("right", node.right, left) if widens_right else ("left", node.left, right)
        fix, name = f"cast the {side} side with `{_cast(wide)}`", getattr(narrow, "name", "$")
        if "$" not in name and name in (each.name for each in self._function.locals):
            fix += f", or if `{name}` is to hold {wide}, start it as `{name} = hr.{wide}(0)`"
        return f"{fix}."


def _wider(one: Scalar, other: Scalar) -> Scalar:
    return max(one, other, key=lambda kind: (kind.is_float, kind.bits, kind.is_signed))


def _either(kinds: Sequence[Scalar]) -> str:
    return " or ".join(filter(None, [", ".join(kinds[:-1]), kinds[-1]]))


def _cast(target: Scalar) -> str:
    return "bool(...)" if target is Scalar.BOOL else f"hr.{target}(...)"


def _brief(value: object) -> str:
    # Python refuses to print an integer of thousands of digits.
    return f"a number of {value.bit_length()} bits" if isinstance(value, int) and abs(value) >> 128 else repr(value)
