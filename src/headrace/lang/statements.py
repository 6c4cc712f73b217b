"""Python statements as IR."""

import ast
import math
from collections.abc import Sequence

from headrace.errors import Diagnostic, KernelError
from headrace.ir import nodes
from headrace.ir.codes import Code
from headrace.ir.nodes import Body, Statement
from headrace.ir.operators import BinaryOperator
from headrace.ir.types import Access, Buffer, Scalar
from headrace.lang import intrinsics, messages, ranges
from headrace.lang.elements import field_of
from headrace.lang.expressions import Expressions
from headrace.lang.scope import Scope
from headrace.lang.types import RECORD, Record, Row, flatten
from headrace.lang.values import Value, as_prelude, in_order, negated, reads_memory, spill, when, zero


class Statements:
    """A refused statement gets a stand-in and lowering goes on, so that one run finds every independent error."""

    def __init__(self, scope: Scope, errors: list[Diagnostic]) -> None:
        self._scope = scope
        self._errors = errors
        self._locate = scope.source.locate
        self._expressions = Expressions(scope)
        self._elements = self._expressions.elements
        self._arrays: list[nodes.FixedArray] = []

    def function(self, name: str) -> nodes.Function:
        source = self._scope.source
        self._errors += source.signature.errors
        body, location = self._body(source.syntax.body), self._locate(source.syntax)
        leaves = [leaf for each in source.signature.parameters.items() for leaf in flatten(*each)]
        parameters = tuple(nodes.Declaration(*leaf, location=location) for leaf in leaves)
        shared = tuple(each for each in self._arrays if isinstance(each, nodes.WorkgroupArray))
        own = tuple(each for each in self._arrays if isinstance(each, nodes.LocalArray))
        locals_, results = tuple(self._scope.locals), source.signature.results
        return nodes.Function(name, parameters, body, locals_, results, shared, own, location=location)

    def _body(self, body: list[ast.stmt]) -> Body:
        lowered: list[Statement] = []
        for statement in body:
            with self._scope.statement():
                try:
                    lowered += (
                        self._if(statement) if isinstance(statement, ast.If) else _as_one(self._statement(statement))
                    )
                except (KernelError, RecursionError) as error:
                    self._record(error, statement)
                    lowered += self._stand_in(statement)
        return tuple(lowered)

    def _record(self, error: KernelError | RecursionError, node: ast.stmt | ast.expr) -> None:
        if isinstance(error, RecursionError):
            fix = "assign parts of it to local variables."
            error = self._scope.refuse(Code.EXPRESSION_SIZE, node, "an expression nests too deep", fix)
        self._errors += error.errors

    def _stand_in(self, node: ast.stmt | ast.expr) -> Body:
        """Assigns and returns as the refused node would have, so that its absence causes no further error."""
        scope, location = self._scope, self._locate(node)
        if isinstance(node, ast.For | ast.While):
            counter, bound = scope.temporary(Scalar.U32, location).name, zero(Scalar.U32)
            body = self._stand_in(node.target if isinstance(node, ast.For) else node.test) + self._body(node.body)
            return (nodes.For(counter, bound, bound, body, location=location), *self._body(node.orelse))
        statements: list[Statement] = []
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                if isinstance(kind := scope.types.get(inner.id), Scalar):
                    statements.append(nodes.Assign(inner.id, zero(kind), location=location))
                elif not kind:
                    scope.poisoned.add(inner.id)
            elif isinstance(inner, ast.FunctionDef | ast.ClassDef | ast.alias):
                scope.poisoned.add(getattr(inner, "asname", None) or inner.name)
            elif isinstance(inner, ast.Return | ast.Raise) and not isinstance(node, ast.FunctionDef | ast.ClassDef):
                statements.append(nodes.Return(tuple(map(zero, scope.source.signature.results)), location=location))
        return as_prelude(statements)

    def _statement(self, node: ast.stmt) -> Sequence[Statement]:
        location = self._locate(node)
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                return ()
            case ast.Expr(ast.Call(ast.Attribute(vector, "append"), [item], [])) if self._elements.is_vector(vector):
                return self._append(vector, item)
            case ast.Expr(ast.Call() as call) if self._scope.static(call.func) is print:
                return messages.lower_print(self._scope, self._expressions, call)
            case ast.Assert():
                return messages.lower_assert(self._scope, self._expressions, node)
            case ast.Expr(ast.Call() as call):
                return self._expressions.call(call)[0]
            case ast.Assign([ast.Name() as name], ast.Call() as call) | ast.AnnAssign(
                ast.Name() as name, _, ast.Call() as call
            ) if self._declares_array(node, call):
                return self._array(name, call)
            case ast.Assign([ast.Tuple() | ast.List() as targets], value):
                return self._unpack(targets.elts, value)
            case ast.Assign([ast.Name() as name], value) if row := self._elements.row(value):
                return self._name_row(name, row, self._elements.start(value, row))
            case ast.Assign([ast.Subscript() as target], value) if row := self._elements.row(target):
                return self._store_record(row, self._fields(value, row.record), self._elements.start(target, row))
            case ast.Assign([target], value):
                return self._assign(target, self._expressions.lower(value, self._type_of(target)))
            case ast.Assign():
                held = spill(self._scope, self._expressions.lower(node.value, self._type_of(node.targets[0])))
                copies = (self._assign(target, Value(held.expression, held.type)) for target in node.targets)
                return [*held.prelude, *(statement for copy in copies for statement in copy)]
            case ast.AnnAssign(ast.Name() as name):
                kind = self._declare(name, node.annotation)
                return self._assign(name, self._expressions.lower(node.value, kind)) if node.value else ()
            case ast.AugAssign():
                return self._update(node)
            case ast.For() | ast.While() if node.orelse:
                raise self._scope.unsupported(node, "`else` on a loop", "set a flag before `break`.")
            case ast.For():
                return ranges.lower_for(self._scope, self._expressions, node, self._body)
            case ast.While():
                condition = self._condition(node.test)
                is_endless = condition.expression == nodes.Constant(Scalar.BOOL, True)
                leave = () if is_endless else (when(negated(condition.expression), (nodes.Break(location=location),)),)
                return [nodes.Loop(as_prelude(condition.prelude + leave) + self._body(node.body), location=location)]
            case ast.Break():
                return [nodes.Break(location=location)]
            case ast.Continue():
                return [nodes.Continue(location=location)]
            case ast.Return(None | ast.Constant(None)):
                return [nodes.Return(location=location)]
            case ast.Return(ast.expr() as value):
                prelude, values = self._several(value, self._scope.source.signature.results)
                effects, expressions = in_order(self._scope, values)
                return [*prelude, *effects, nodes.Return(tuple(expressions), location=location)]
        what = (
            "an expression whose value is unused"
            if isinstance(node, ast.Expr)
            else f"a {type(node).__name__} statement"
        )
        raise self._scope.unsupported(node, what, "use assignment, `if`, `for`, `while`, `return` and calls.")

    def _declares_array(self, node: ast.stmt, call: ast.Call) -> bool:
        callee = self._scope.static(call.func)
        is_array = callee is intrinsics.workgroup_array or callee is intrinsics.local_array
        return is_array and node in self._scope.source.syntax.body

    def _array(self, name: ast.Name, call: ast.Call) -> Body:
        element, length = self._expressions.arguments(call, 2)
        kind, shape = self._expressions.scalar_type(element), self._scope.shape(length)
        array = nodes.LocalArray if self._scope.static(call.func) is intrinsics.local_array else nodes.WorkgroupArray
        axes = shape if len(shape) != 1 else ()
        self._arrays.append(array(name.id, kind, math.prod(shape), axes, location=self._locate(call)))
        self._scope.with_axes.update([name.id] if axes else [])
        self._scope.types[name.id] = Buffer(kind, Access.OUT)
        return ()

    def _declare(self, name: ast.Name, annotation: ast.expr) -> Scalar:
        location = self._locate(name)
        fix = "use a scalar type such as `hr.u32`."
        kind = self._scope.source.type_of(ast.unparse(annotation), location, f"`{name.id}`", fix)
        if not isinstance(kind, Scalar):
            raise self._scope.refuse(Code.BAD_DECLARATION, name, f"the local `{name.id}` is not a scalar", fix)
        self._scope.declare(name.id, kind, location)
        if self._scope.types[name.id] is not kind:
            raise self._scope.refuse(Code.TYPE_MISMATCH, name, f"`{name.id}` has another type", "use a new name.")
        return kind

    def _type_of(self, target: ast.expr) -> Scalar | None:
        kind = self._scope.types.get(target.id) if isinstance(target, ast.Name) else self._elements.type_of(target)
        return kind if isinstance(kind, Scalar) else None

    def _assign(self, target: ast.expr, value: Value) -> Body:
        location = self._locate(target)
        if element := self._elements.element(target):
            prelude, (stored, index) = in_order(self._scope, [value, element.position])
            return (*prelude, nodes.Store(element.buffer, index, stored, location=location))
        if not isinstance(target, ast.Name):
            raise self._scope.unsupported(target, "this assignment", "assign to a variable or a buffer's element.")
        if target.id == "_":
            return spill(self._scope, value).prelude
        if not isinstance(self._scope.types.get(target.id, value.type), Scalar):
            message = f"`{target.id}` is a buffer or a struct, and cannot be assigned"
            raise self._scope.refuse(Code.TYPE_MISMATCH, target, message, "assign to an element, or use another name.")
        self._scope.declare(target.id, value.type, location)
        return (*value.prelude, nodes.Assign(target.id, value.expression, location=location))

    def _update(self, node: ast.AugAssign) -> Body:
        expressions, target = self._expressions, node.target
        operator = expressions.operator(node.op, node)
        if not (element := self._elements.element(target)):
            return self._assign(target, expressions.apply(operator, expressions.lower(target), node.value, node))
        (name, kind, index), location = element, self._locate(node)
        # Any other index stays in place, where a back end can see that it streams.
        if reads_memory(index):
            index = spill(self._scope, index)
        old = Value(nodes.Load(name, index.expression, location=location), kind)
        new = expressions.apply(operator, old, node.value, node)
        return (*index.prelude, *new.prelude, nodes.Store(name, index.expression, new.expression, location=location))

    def _name_row(self, name: ast.Name, row: Row, start: Value) -> Body:
        """As in Python, `frame = frames[i]` copies nothing: `frame.width` then reads and writes the buffer."""
        scope, location = self._scope, self._locate(name)
        if name.id not in scope.types:
            scope.declare(name.id, Scalar.U32, location)
            scope.types[name.id] = row
        if scope.types[name.id] != row:
            raise scope.refuse(
                Code.TYPE_MISMATCH, name, f"`{name.id}` is no record of `{row.buffer}`", "use a new name."
            )
        return (*start.prelude, nodes.Assign(name.id, start.expression, location=location))

    def _fields(self, node: ast.expr, record: Record) -> dict[str, Value]:
        """The fields of `Frame(...)` or of another record, in their order of evaluation."""
        if (row := self._elements.row(node)) and row.record == record:
            start = spill(self._scope, self._elements.start(node, row))
            starts = [start, *[Value(start.expression, start.type)] * (len(record.fields) - 1)]
            pairs = zip(record.fields, starts, strict=True)
            return {name: field_of(row, each, name).load(self._locate(node)) for name, each in pairs}
        if isinstance(node, ast.Call) and getattr(self._scope.static(node.func), RECORD, None) == record:
            given = dict(zip(record.fields, node.args, strict=False)) | {
                each.arg or "": each.value for each in node.keywords
            }
            if len(node.args) + len(node.keywords) == len(record.fields) and given.keys() == set(record.fields):
                return {name: self._expressions.lower(each, record.value_type) for name, each in given.items()}
        fix = f"write `{record.name}({', '.join(record.fields)})`, or copy another."
        raise self._scope.refuse(Code.TYPE_MISMATCH, node, f"this is not a complete `{record.name}`", fix)

    def _store_record(self, row: Row, fields: dict[str, Value], start: Value) -> Body:
        """All fields are evaluated before any is stored, since they may read the record that they replace."""
        held = [spill(self._scope, value) for value in (*fields.values(), start)]
        statements = [statement for value in held for statement in value.prelude]
        for name, value in zip(fields, held, strict=False):
            index = field_of(row, held[-1], name).position.expression
            statements.append(nodes.Store(row.buffer, index, value.expression, location=index.location))
        return tuple(statements)

    def _append(self, vector: ast.expr, item: ast.expr) -> Sequence[Statement]:
        """`vector.append(item)` is `vector[vector.reserve(1)] = item`."""
        index = ast.Call(ast.Attribute(vector, "reserve"), [ast.Constant(1)], [])
        store = ast.Assign([ast.Subscript(vector, index)], item)
        return self._statement(ast.fix_missing_locations(ast.copy_location(store, vector)))

    def _several(self, node: ast.expr, contexts: Sequence[Scalar | None]) -> tuple[Body, list[Value]]:
        """The values of a tuple, of a call, or of one expression."""
        padded = iter(contexts)
        if isinstance(node, ast.Call):
            return self._expressions.call(node, next(padded, None))
        if name := self._elements.shape_owner(node):
            extents = (nodes.Extent(name, axis, location=self._locate(node)) for axis in range(len(contexts)))
            # Only a position demands that the array has no more axes than these.
            first = Value(
                nodes.Position(name, (zero(Scalar.U32),) * len(contexts), location=self._locate(node)), Scalar.U32
            )
            return spill(self._scope, first).prelude, [Value(extent, Scalar.U32) for extent in extents]
        elements = node.elts if isinstance(node, ast.Tuple) else [node]
        return (), [self._expressions.lower(element, next(padded, None)) for element in elements]

    def _unpack(self, targets: list[ast.expr], source: ast.expr) -> Body:
        prelude, values = self._several(source, [self._type_of(target) for target in targets])
        if len(values) != len(targets):
            message = f"{len(values)} value(s) for {len(targets)} target(s)"
            is_id = isinstance(source, ast.Call) and isinstance(values[0].expression if values else None, nodes.Id)
            fix = (
                "take each axis by itself: `hr.global_id(0), hr.global_id(1)`."
                if is_id
                else "give one target per value."
            )
            raise self._scope.refuse(Code.BAD_CALL, source, message, fix)
        if isinstance(source, ast.Tuple):
            values = [spill(self._scope, value) for value in values]
        statements = [*prelude, *(statement for value in values for statement in value.prelude)]
        for target, value in zip(targets, values, strict=True):
            statements += self._assign(target, Value(value.expression, value.type))
        return tuple(statements)

    def _condition(self, node: ast.expr) -> Value:
        try:
            return self._expressions.lower(node)
        except (KernelError, RecursionError) as error:
            self._record(error, node)
            return Value(zero(Scalar.BOOL), Scalar.BOOL, self._stand_in(node))

    def _option(self, test: ast.expr) -> bool | None:
        """The value of a factory's flag. The branch that it rules out need not have valid types."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not) and not isinstance(test.operand, ast.UnaryOp):
            operand = self._option(test.operand)
            return None if operand is None else not operand
        value = None if isinstance(test, ast.Constant) else self._scope.static(test)
        return value if isinstance(value, bool) else None

    def _if(self, first: ast.If) -> Body:
        conditions, bodies = [], []
        rest: list[ast.stmt] = [first]
        # Python gives `elif` and `else: if` one tree; only their columns differ.
        while len(rest) == 1 and isinstance(node := rest[0], ast.If) and node.col_offset == first.col_offset:
            if (option := self._option(node.test)) is None:
                conditions.append(self._condition(node.test))
                bodies.append(self._body(node.body))
            rest = node.body if option else node.orelse
        otherwise = self._body(rest)
        if not conditions:
            return otherwise
        prelude, tests = self._tests(conditions)
        branches = (nodes.Branch(test, body, location=test.location) for test, body in zip(tests, bodies, strict=True))
        return (*as_prelude(prelude), nodes.If(tuple(branches), otherwise, location=self._locate(first)))

    def _tests(self, conditions: list[Value]) -> tuple[Body, list[nodes.Expression]]:
        """If an `elif` needs statements, the branch is chosen beforehand, so that the chain stays flat."""
        if not any(condition.prelude for condition in conditions[1:]):
            return conditions[0].prelude, [condition.expression for condition in conditions]
        choice = self._scope.temporary(Scalar.U32, conditions[0].expression.location)
        nothing = nodes.Constant(Scalar.U32, 0)
        prelude: list[Statement] = [nodes.Assign(choice.name, nothing, location=choice.location)]
        tests: list[nodes.Expression] = []
        for position, condition in enumerate(conditions, start=1):
            location, number = condition.expression.location, nodes.Constant(Scalar.U32, position)
            chosen = nodes.Select(condition.expression, number, nothing, location=location)
            attempt = (*condition.prelude, nodes.Assign(choice.name, chosen, location=location))
            prelude.append(when(nodes.Binary(BinaryOperator.EQUAL, choice, nothing, location=location), attempt))
            tests.append(nodes.Binary(BinaryOperator.EQUAL, choice, number, location=location))
        return tuple(prelude), tests


def _as_one(statements: Sequence[Statement]) -> Body:
    """Puts all but the last statement in a prelude, so that the limits count one source statement once."""
    return (*as_prelude(statements[:-1]), *statements[-1:])
