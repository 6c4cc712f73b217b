"""Python expressions as IR. Types are inferred only as far as literals and locals need; the validator checks them."""

import ast
from collections.abc import Sequence
from inspect import isfunction
from itertools import pairwise
from typing import Any

from headrace.errors import KernelError
from headrace.ir import nodes, semantics
from headrace.ir.codes import Code
from headrace.ir.nodes import Body, IdKind
from headrace.ir.operators import (
    NUMBERS,
    OPERAND_TYPES,
    SHIFTS,
    AtomicOperator,
    BinaryOperator,
    SubgroupOperator,
    UnaryOperator,
    result_type,
)
from headrace.ir.types import Buffer, Scalar
from headrace.ir.validation.limits import MAX_EXPRESSION_DEPTH
from headrace.lang import advice, intrinsics
from headrace.lang.elements import Elements
from headrace.lang.mathematics import MOST_MULTIPLIED_POWER, multiplied_out, own_function
from headrace.lang.scope import Scope
from headrace.lang.source import MISSING, Func, SourceFunction
from headrace.lang.types import RecordBuffer, SourceType, StructType, flatten, scalar_of
from headrace.lang.values import Value, in_order, select, short_circuit, spill, zero


def _syntax_of(operator: BinaryOperator) -> type:
    node: Any = ast.parse(f"a {operator.value} b", mode="eval").body
    return type(node.ops[0] if isinstance(node, ast.Compare) else node.op)


_INFIXES = {_syntax_of(each): each for each in BinaryOperator if each.value not in ("min", "max", "pow")}
_INFIXES[ast.Pow] = BinaryOperator.POWER
_PREFIXES = {ast.USub: UnaryOperator.NEGATE, ast.Invert: UnaryOperator.INVERT, ast.Not: UnaryOperator.NOT}
_IDS = {getattr(intrinsics, kind.value): kind for kind in IdKind}
_UNARY = {getattr(intrinsics, each.value): each for each in UnaryOperator if hasattr(intrinsics, each.value)}
_SUBGROUP = {getattr(intrinsics, f"subgroup_{each.value}"): each for each in SubgroupOperator}
_OF_FLOATS = {*(each for each, operator in _UNARY.items() if Scalar.U32 not in OPERAND_TYPES[operator]), intrinsics.fma}
_ATOMICS = {getattr(intrinsics, f"atomic_{each.value}"): each for each in AtomicOperator}
_LIKE_THEIR_OPERANDS = set(map(id, (min, max, abs, intrinsics.power, *_OF_FLOATS)))
_INTEGER: type[float] = int
_INTEGER_SYNTAX = (ast.FloorDiv, ast.Mod, ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift, ast.Invert)
_LONGEST_CHAIN = 32
"""Of binary operators in one IR expression. A longer chain goes on in a temporary."""


def _float_for(context: Scalar | None) -> Scalar:
    return Scalar.F64 if context is Scalar.F64 else Scalar.F32


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._locate = scope.source.locate
        self._depth = 0
        self.elements = Elements(scope, self.index)

    def lower(self, node: ast.expr, context: Scalar | None = None) -> Value:
        """`context` is the type that a literal takes here."""
        self._depth += 1
        try:
            if self._depth > MAX_EXPRESSION_DEPTH:
                raise RecursionError
            return self._lower(node, context)
        finally:
            self._depth -= 1

    def _lower(self, node: ast.expr, context: Scalar | None) -> Value:
        scope, location = self._scope, self._locate(node)
        if number := scope.number(node):
            value, kind = number
            kind = kind or (
                _float_for(context) if isinstance(value, float) else context if context in NUMBERS else None
            )
            return Value(nodes.Constant(kind or Scalar.U32, value, location=location), kind or Scalar.U32)
        match node:
            case ast.Subscript() | ast.Attribute() if measure := self.elements.measure(node):
                return measure
            case ast.Subscript() | ast.Attribute() if element := self.elements.element(node):
                return element.load(location)
            case ast.Name() | ast.Attribute():
                return self._variable(node)
            case ast.BinOp():
                return self._chain(node, context)
            case ast.UnaryOp(ast.UAdd()):
                return self.lower(node.operand, context)
            case ast.UnaryOp():
                return self._unary(_PREFIXES[type(node.op)], self.lower(node.operand, context), node)
            case ast.BoolOp():
                return short_circuit(scope, self.operator(node.op, node), list(map(self.lower, node.values)), location)
            case ast.Compare():
                return self._compare(node)
            case ast.IfExp():
                if_true, if_false = self.alike([node.body, node.orelse], context)
                return select(scope, self.lower(node.test), if_true, if_false, location)
            case ast.Call():
                prelude, results = self.call(node, context)
                if len(results) != 1:
                    fix = "call it as a statement, or unpack its results: `a, b = f(...)`."
                    raise scope.refuse(Code.BAD_CALL, node, f"this call gives {len(results)} values, not one", fix)
                return Value(results[0].expression, results[0].type, prelude + results[0].prelude)
        what = (
            f"the literal {node.value!r}" if isinstance(node, ast.Constant) else f"a {type(node).__name__} expression"
        )
        raise scope.unsupported(node, what, "use numbers, operators, indexing and calls; pass tables as buffers.")

    def _variable(self, node: ast.expr) -> Value:
        place = self._scope.place(node)
        if place and isinstance(place[1], Scalar):
            return Value(nodes.Variable(place[0], location=self._locate(node)), place[1])
        name = ast.unparse(node)
        if place:
            fix = "pick one of its fields." if isinstance(place[1], StructType) else advice.for_buffer_as_scalar(name)
            raise self._scope.refuse(Code.TYPE_MISMATCH, node, f"`{name}` is used as a scalar", fix)
        if self._scope.static(node) is MISSING:
            raise self._scope.refuse(Code.UNKNOWN_NAME, node, f"unknown name `{name}`", "define it, or correct it.")
        fix = (
            f"call it: `{name}(...)`."
            if callable(self._scope.static(node))
            else "use a number, or pass it as an argument."
        )
        raise self._scope.unsupported(node, f"the value of `{name}`", fix)

    def index(self, node: ast.expr) -> Value:
        number = self._scope.number(node)
        return self.lower(node, Scalar.I32 if number and number[0] < 0 else None)

    def operator(self, syntax: ast.AST, node: ast.expr | ast.stmt) -> BinaryOperator:
        if type(syntax) not in _INFIXES:
            fix = "use arithmetic, bitwise or comparison operators."
            raise self._scope.unsupported(node, f"the operator {type(syntax).__name__}", fix)
        return _INFIXES[type(syntax)]

    def _literals(self, root: ast.expr) -> type[float] | None:
        """`int` or `float` if only literals decide the expression's type."""
        pending, found = [root], _INTEGER
        while pending:
            match node := pending.pop():
                case _ if number := self._scope.number(node):
                    if number[1]:
                        return None
                    found = float if isinstance(number[0], float) else found
                case ast.BinOp():
                    pending += [node.left] if isinstance(node.op, ast.LShift | ast.RShift) else [node.left, node.right]
                case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Invert()):
                    pending.append(node.operand)
                case ast.IfExp():
                    pending += [node.body, node.orelse]
                case ast.Call() if id(callee := own_function(self._scope.static(node.func))) in _LIKE_THEIR_OPERANDS:
                    pending += node.args
                    found = float if callee in _OF_FLOATS else found
                case _:
                    return None
        return found

    def alike(self, operands: Sequence[ast.expr], context: Scalar | None) -> list[Value]:
        """Operands that must have one type: literals take that of the others."""
        literals = list(map(self._literals, operands))
        typed = [None if literal else self.lower(operand) for operand, literal in zip(operands, literals, strict=True)]
        context = next((value.type for value in typed if value), _float_for(context) if float in literals else context)
        return [value or self.lower(operand, context) for operand, value in zip(operands, typed, strict=True)]

    def _chain(self, node: ast.BinOp, context: Scalar | None) -> Value:
        """Walks down the left of `a + b + c + ...` in a loop, since generated code makes it very long."""
        steps, first = [node], node.left
        while isinstance(first, ast.BinOp) and not self._scope.number(first):
            steps.append(first)
            first = first.left
        steps.reverse()
        # Leading literals take the type of the first operand that has one, so that one is lowered ahead of them.
        typed_step, typed = None, None
        if self._literals(first):
            operands = (step for step in steps if not isinstance(step.op, ast.LShift | ast.RShift))
            if typed_step := next((step for step in operands if not self._literals(step.right)), None):
                typed = self.lower(typed_step.right)
            elif self._literals(node) is float:
                context = _float_for(context)
        value = self.lower(first, typed.type if typed else context)
        for length, step in enumerate(steps, start=1):
            if length % _LONGEST_CHAIN == 0:
                value = spill(self._scope, value)
            operator = self.operator(step.op, step)
            if typed and step is typed_step:
                value = self.binary(operator, value, typed, step)
            else:
                value = self.apply(operator, value, step.right, step)
        return value

    def apply(self, operator: BinaryOperator, left: Value, right: ast.expr, node: ast.expr | ast.stmt) -> Value:
        exponent, _ = (operator is BinaryOperator.POWER and self._scope.number(right)) or (None, None)
        if type(exponent) is int and 0 <= exponent <= MOST_MULTIPLIED_POWER:
            return multiplied_out(self._scope, left, exponent)
        return self.binary(
            operator, left, self.index(right) if operator in SHIFTS else self.lower(right, left.type), node
        )

    def binary(self, operator: BinaryOperator, left: Value, right: Value, node: ast.expr | ast.stmt) -> Value:
        prelude, (first, second) = in_order(self._scope, [left, right])
        expression = nodes.Binary(operator, first, second, location=self._locate(node))
        return Value(expression, result_type(operator, left.type), prelude)

    def _unary(self, operator: UnaryOperator, operand: Value, node: ast.expr) -> Value:
        expression = nodes.Unary(operator, operand.expression, location=self._locate(node))
        return Value(expression, result_type(operator, operand.type), operand.prelude)

    def _compare(self, node: ast.Compare) -> Value:
        operators = [self.operator(syntax, node) for syntax in node.ops]
        first, *middle, last = self.alike([node.left, *node.comparators], None)
        # In `a < b < c`, `b` is evaluated once.
        held = [spill(self._scope, value) if value.prelude or last.prelude else value for value in middle]
        tests = []
        for position, (left, right) in enumerate(pairwise([first, *held, last])):
            evaluated = Value(left.expression, left.type) if position else left
            tests.append(self.binary(operators[position], evaluated, right, node))
        result = short_circuit(self._scope, BinaryOperator.AND, tests, self._locate(node))
        # A skipped operand is never read, but the validator cannot see that.
        skippable = ((value.expression, value.type) for value in held[1:] if value.prelude)
        defaults = (nodes.Assign(each.name, zero(kind)) for each, kind in skippable if isinstance(each, nodes.Variable))
        return Value(result.expression, result.type, (*defaults, *result.prelude))

    def call(self, node: ast.Call, context: Scalar | None = None) -> tuple[Body, list[Value]]:
        """The statements that a call needs, and its results."""
        scope, location = self._scope, self._locate(node)
        callee = own_function(scope.static(node.func))
        if isinstance(callee, Func):
            return self._call_function(*self._specialize(callee, node, context), node)
        if isinstance(node.func, ast.Attribute) and (method := self._method(node.func)):
            with_self = ast.Call(node.func, [node.func.value, *node.args], node.keywords)
            return self._call_function(method, {}, ast.copy_location(with_self, node))
        if callee is intrinsics.barrier:
            self.arguments(node, 0)
            return (nodes.Barrier(location=location),), []
        if value := self._builtin(callee, node, context):
            return value.prelude, [Value(value.expression, value.type)]
        name = ast.unparse(node.func)
        if name in scope.poisoned:
            raise KernelError([])
        if callee is intrinsics.workgroup_array or callee is intrinsics.local_array:
            fix = "assign it to a name of its own, outside any `if` or loop."
            raise scope.refuse(Code.BAD_WORKGROUP, node, "an array cannot be declared here", fix)
        if isinstance(node.func, ast.Attribute) and isinstance(
            (scope.place(node.func.value) or ("", None))[1], Buffer | Scalar
        ):
            fix = advice.for_method(node.func.attr)
        elif callee is MISSING:
            fix = "define it as an `@hr.func`, or correct the name."
            raise scope.refuse(Code.UNKNOWN_FUNCTION, node, f"a call to the unknown function `{name}`", fix)
        else:
            fix = advice.for_call(callee, name)
        raise scope.refuse(Code.UNKNOWN_FUNCTION, node, f"`{name}` cannot be called in a kernel", fix)

    def _method(self, node: ast.Attribute) -> SourceFunction | None:
        _, owner = self._scope.place(node.value) or ("", None)
        if isinstance(owner, StructType) and isinstance(method := getattr(owner.cls, node.attr, None), Func):
            return method.source.as_method_of(owner)
        return None

    def arguments(self, node: ast.Call, count: int) -> list[ast.expr]:
        if node.keywords or len(node.args) != count:
            message = f"`{ast.unparse(node.func)}` takes {count} positional argument(s)"
            raise self._scope.refuse(Code.BAD_CALL, node, message, "match its signature.")
        return node.args

    def scalar_type(self, node: ast.expr) -> Scalar:
        if kind := scalar_of(self._scope.static(node)):
            return kind
        raise self._scope.refuse(Code.BAD_DECLARATION, node, "expected a scalar type", "name one, such as `hr.u32`.")

    def _builtin(self, callee: object, node: ast.Call, context: Scalar | None) -> Value | None:
        location = self._locate(node)
        if kind := scalar_of(callee):
            if kind is Scalar.U8:
                fix = "mask with `& 0xFF`; a store to a `u8` buffer keeps the low byte anyway."
                raise self._scope.refuse(Code.TYPE_MISMATCH, node, "u8 exists only in buffers", fix)
            source = self.arguments(node, 1)[0]
            # In `hr.f32(SIZE // 2)` the literals are integers.
            literals = self._literals(source)
            is_integer = literals is int and any(isinstance(each, _INTEGER_SYNTAX) for each in ast.walk(source))
            if literals is float and kind.is_integer and (number := self._scope.number(source)):
                # As an `f32`, `1e12` would lose digits.
                return Value(nodes.Constant(kind, semantics.cast(Scalar.F64, kind)(number[0]), location=location), kind)
            operand = self.lower(source, None if is_integer and kind.is_float else kind)
            if operand.type is kind:
                return operand
            return Value(nodes.Cast(kind, operand.expression, location=location), kind, operand.prelude)
        if callee is intrinsics.bitcast:
            target, source = self.arguments(node, 2)
            kind, operand = self.scalar_type(target), self.lower(source)
            return Value(nodes.Bitcast(kind, operand.expression, location=location), kind, operand.prelude)
        if callee is len:
            return self.elements.length(self.arguments(node, 1)[0])
        if callee is min or callee is max:
            if len(node.args) == 1:
                message = f"`{ast.unparse(node.func)}` takes two or more numbers"
                raise self._scope.refuse(Code.BAD_CALL, node, message, advice.for_call(sum, ""))
            value, *others = self.alike(self.arguments(node, max(2, len(node.args))), context)
            for length, other in enumerate(others, start=1):
                if length % _LONGEST_CHAIN == 0:
                    value = spill(self._scope, value)
                value = self.binary(BinaryOperator("min" if callee is min else "max"), value, other, node)
            return value
        if callee is abs:
            return self._unary(UnaryOperator.ABSOLUTE, self.lower(self.arguments(node, 1)[0], context), node)
        if not isfunction(callee):
            return None
        if callee in _IDS:
            axes = map(self.elements.axis, self.arguments(node, min(len(node.args), 1)))
            return Value(nodes.Id(_IDS[callee], *axes, location=location), Scalar.U32)
        if callee in _UNARY:
            operand = self.lower(self.arguments(node, 1)[0], _float_for(context) if callee in _OF_FLOATS else None)
            return self._unary(_UNARY[callee], operand, node)
        if callee is intrinsics.power:
            base, exponent = self.arguments(node, 2)
            return self.lower(ast.copy_location(ast.BinOp(base, ast.Pow(), exponent), node), _float_for(context))
        if callee is intrinsics.fma:
            operands = self.alike(self.arguments(node, 3), _float_for(context))
            prelude, expressions = in_order(self._scope, operands)
            return Value(nodes.FusedMultiplyAdd(*expressions, location=location), operands[0].type, prelude)
        if callee in _SUBGROUP:
            return self._subgroup(_SUBGROUP[callee], node, context)
        return self._atomic(_ATOMICS[callee], node) if callee in _ATOMICS else None

    def _subgroup(self, operator: SubgroupOperator, node: ast.Call, context: Scalar | None) -> Value:
        first, *lane = self.arguments(node, 1 + (operator is SubgroupOperator.SHUFFLE))
        values, location = [self.lower(first, context), *map(self.lower, lane)], self._locate(node)
        kind = Scalar.U32 if operator is SubgroupOperator.BALLOT else values[0].type
        (prelude, operands), result = in_order(self._scope, values), self._scope.temporary(kind, location)
        return Value(
            result, kind, (*prelude, nodes.Subgroup(result.name, operator, tuple(operands), location=location))
        )

    def _atomic(self, operator: AtomicOperator, node: ast.Call) -> Value:
        target, index, *operands = self.arguments(node, 2 + operator.operand_count)
        (name, buffer), location = self.elements.buffer(target), self._locate(node)
        values = [
            self.elements.position(target, index),
            *(self.lower(operand, buffer.value_type) for operand in operands),
        ]
        prelude, (position, *given) = in_order(self._scope, values)
        old = self._scope.temporary(buffer.value_type, location)
        atomic = nodes.Atomic(old.name, operator, name, position, tuple(given), location=location)
        return Value(old, buffer.value_type, (*prelude, atomic))

    def _specialize(
        self, func: Func[..., object], node: ast.Call, context: Scalar | None
    ) -> tuple[SourceFunction, dict[ast.expr, Value]]:
        """The callee for the type of its generic arguments, or else of the caller, and those arguments lowered."""
        generic = func.source.generic_parameters
        given = [
            *zip(func.source.parameter_names, node.args, strict=False),
            *((each.arg, each.value) for each in node.keywords),
        ]
        arguments = [argument for name, argument in given if name in generic]
        values = self.alike(arguments, context)
        kind = values[0].type if values else self._scope.source.element
        if callee := func.source_for(kind):
            return callee, dict(zip(arguments, values, strict=True))
        message = f"`{ast.unparse(node.func)}` does not take {kind}"
        raise self._scope.refuse(Code.TYPE_MISMATCH, node, message, "cast the arguments to a type that it takes.")

    def _call_function(
        self, callee: SourceFunction, lowered: dict[ast.expr, Value], node: ast.Call
    ) -> tuple[Body, list[Value]]:
        scope, location, parameters = self._scope, self._locate(node), callee.signature.parameters
        if callee.signature.errors:
            raise KernelError(callee.signature.errors)
        given = [*zip(parameters, node.args, strict=False), *((each.arg or "", each.value) for each in node.keywords)]
        if len(node.args) + len(node.keywords) != len(parameters) or {name for name, _ in given} != set(parameters):
            message = f"`{callee.name}` takes ({', '.join(parameters)})"
            raise scope.refuse(Code.BAD_CALL, node, message, "give each argument once.")
        leaves = {
            leaf: value
            for name, argument in given
            for (leaf, _), value in zip(
                flatten(name, parameters[name]),
                [lowered[argument]] if argument in lowered else self._argument(argument, parameters[name]),
                strict=True,
            )
        }
        prelude, expressions = in_order(scope, list(leaves.values()))
        by_name = dict(zip(leaves, expressions, strict=True))
        arguments = tuple(by_name[leaf] for name, kind in parameters.items() for leaf, _ in flatten(name, kind))
        results = [scope.temporary(kind, location) for kind in callee.signature.results]
        call = nodes.Call(
            tuple(each.name for each in results), scope.name_of_callee(callee), arguments, location=location
        )
        return (*prelude, call), list(map(Value, results, callee.signature.results))

    def _argument(self, node: ast.expr, wanted: SourceType) -> list[Value]:
        if isinstance(wanted, Scalar):
            return [self.lower(node, wanted)]
        place: tuple[str, SourceType] | None
        if isinstance(wanted, Buffer):
            place = self.elements.buffer(node)
        elif isinstance(wanted, RecordBuffer):
            place = self.elements.indexed(node)
            if not place or not isinstance(place[1], RecordBuffer) or place[1].record != wanted.record:
                message = f"`{ast.unparse(node)}` is not a buffer of `{wanted.record.name}`"
                raise self._scope.refuse(Code.TYPE_MISMATCH, node, message, "pass one.")
        elif not (place := self._scope.place(node)) or place[1] != wanted:
            message = f"`{ast.unparse(node)}` is not the struct that the function takes"
            raise self._scope.refuse(Code.TYPE_MISMATCH, node, message, "pass a parameter of that struct's class.")
        # Only the names matter here: these values are never loads, so they are never spilled.
        return [Value(nodes.Variable(name, location=self._locate(node)), Scalar.U32) for name, _ in flatten(*place)]
