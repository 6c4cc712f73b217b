"""The syntax that names an element of a buffer: `values[i]`, `grid[i, j]`, and for records `frames[i].width`."""

import ast
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from headrace.ir import nodes
from headrace.ir.codes import Code
from headrace.ir.operators import BinaryOperator
from headrace.ir.types import Buffer, Location, Scalar
from headrace.lang.scope import Scope
from headrace.lang.source import MISSING
from headrace.lang.types import RecordBuffer, Row, SourceType, StructType
from headrace.lang.values import Value, in_order, reads_memory, spill, zero


class Element(NamedTuple):
    buffer: str
    type: Scalar
    position: Value

    def load(self, location: Location) -> Value:
        load = nodes.Load(self.buffer, self.position.expression, location=location)
        return Value(load, self.type, self.position.prelude)


class Elements:
    def __init__(self, scope: Scope, lower_index: Callable[[ast.expr], Value]) -> None:
        self._scope = scope
        self._lower_index = lower_index

    def is_vector(self, node: ast.expr) -> bool:
        _, kind = self._scope.place(node) or ("", None)
        return isinstance(kind, StructType) and kind.is_vector

    def indexed(self, node: ast.expr) -> tuple[str, SourceType] | None:
        """Like `Scope.place`, but a vector stands for its buffer of items."""
        return self._scope.place(ast.Attribute(node, "items") if self.is_vector(node) else node)

    def buffer(self, node: ast.expr) -> tuple[str, Buffer]:
        place = self.indexed(node)
        if place and isinstance(place[1], Buffer):
            return place[0], place[1]
        name = ast.unparse(node)
        if place and isinstance(place[1], RecordBuffer):
            fix = f"pick a field, as in `{name}[i].{place[1].record.fields[0]}`."
            raise self._scope.refuse(Code.TYPE_MISMATCH, node, f"`{name}` holds records, not numbers", fix)
        if isinstance(node, ast.Subscript):
            fix = "give all the indices at once, as in `grid[row, column]`."
            raise self._scope.refuse(Code.BAD_SHAPE, node, f"`{name}` is one element, not a row", fix)
        if isinstance(self._scope.static(node), np.ndarray | list | tuple):
            fix = "pass it to the kernel as an array, in a parameter of type `hr.In[...]`."
            raise self._scope.refuse(Code.TYPE_MISMATCH, node, f"`{name}` is outside the kernel, and is no number", fix)
        is_unknown = isinstance(node, ast.Name) and not place and self._scope.static(node) is MISSING
        code = Code.UNKNOWN_NAME if is_unknown else Code.TYPE_MISMATCH
        raise self._scope.refuse(code, node, f"`{name}` is not a buffer", "use an `In` or `Out` parameter.")

    def row(self, node: ast.expr) -> Row | None:
        """The type of `frames[i]` or of a local that names one record; `None` for any other expression."""
        if isinstance(node, ast.Subscript) and not self.shape_owner(node.value) and (place := self.indexed(node.value)):
            return Row(place[0], place[1].record) if isinstance(place[1], RecordBuffer) else None
        kind = self._scope.types.get(node.id) if isinstance(node, ast.Name) else None
        return kind if isinstance(kind, Row) else None

    def start(self, node: ast.expr, row: Row) -> Value:
        """The index of the record's first field."""
        location = self._scope.source.locate(node)
        if not isinstance(node, ast.Subscript):
            return Value(nodes.Variable(ast.unparse(node), location=location), Scalar.U32)
        index = self._lower_index(node.slice)
        if index.type is not Scalar.U32:
            message = f"the index of a record is {index.type}"
            raise self._scope.refuse(Code.BAD_INDEX, node, message, "cast it with `hr.u32(...)`.")
        return with_constant(BinaryOperator.MULTIPLY, index, len(row.record.fields))

    def type_of(self, node: ast.expr) -> Scalar | None:
        """What a load of the element gives; `None` if the node names no element."""
        if isinstance(node, ast.Attribute) and (row := self.row(node.value)):
            return row.record.value_type
        return self.buffer(node.value)[1].value_type if isinstance(node, ast.Subscript) else None

    def element(self, node: ast.expr) -> Element | None:
        if isinstance(node, ast.Subscript):
            name, buffer = self.buffer(node.value)
            return Element(name, buffer.value_type, self.position(node.value, node.slice))
        if not isinstance(node, ast.Attribute) or not (row := self.row(node.value)):
            return None
        if node.attr not in row.record.fields:
            message = f"`{row.record.name}` has no field `{node.attr}`"
            raise self._scope.refuse(Code.UNKNOWN_NAME, node, message, f"use one of {', '.join(row.record.fields)}.")
        return field_of(row, self.start(node.value, row), node.attr)

    def position(self, buffer: ast.expr, index: ast.expr) -> Value:
        """The flat index."""
        scope, (name, _) = self._scope, self.buffer(buffer)
        if not isinstance(index, ast.Tuple):
            if name in scope.with_axes:
                message = f"`{name}` has several axes, and is given one index"
                raise scope.refuse(Code.BAD_SHAPE, index, message, "give an index for each axis.")
            return self._lower_index(index)
        indices = [spill(scope, each) if reads_memory(each) else each for each in map(self._lower_index, index.elts)]
        prelude, expressions = in_order(scope, indices)
        return Value(nodes.Position(name, tuple(expressions), location=scope.source.locate(index)), Scalar.U32, prelude)

    def shape_owner(self, node: ast.expr, attribute: str = "shape") -> str | None:
        """The buffer, for `buffer.shape`."""
        if not (isinstance(node, ast.Attribute) and node.attr == attribute):
            return None
        name, kind = self._scope.place(node.value) or ("", None)
        return name if isinstance(kind, Buffer) else None

    def measure(self, node: ast.expr) -> Value | None:
        """`buffer.shape[axis]` or `buffer.size`. None for any other expression."""
        location = self._scope.source.locate(node)
        if isinstance(node, ast.Subscript) and (name := self.shape_owner(node.value)):
            return Value(nodes.Extent(name, self.axis(node.slice), location=location), Scalar.U32)
        if name := self.shape_owner(node):
            fix = f"pick an axis, as in `{name}.shape[0]`, or unpack it: `rows, columns = {name}.shape`."
            raise self._scope.refuse(Code.BAD_SHAPE, node, f"`{name}.shape` is used as one number", fix)
        name = self.shape_owner(node, "size")
        return Value(nodes.Length(name, location=location), Scalar.U32) if name else None

    def axis(self, node: ast.expr) -> int:
        if (number := self._scope.number(node)) and type(number[0]) is int:
            return number[0]
        raise self._scope.refuse(Code.BAD_SHAPE, node, "the axis is not a constant", "write 0, 1 or 2.")

    def length(self, node: ast.expr) -> Value:
        place, location = self._scope.place(node), self._scope.source.locate(node)
        if place and self.is_vector(node):
            return Value(nodes.Load(f"{place[0]}.sizes", zero(Scalar.U32), location=location), Scalar.U32)
        if place and isinstance(place[1], RecordBuffer):
            words = Value(nodes.Length(place[0], location=location), Scalar.U32)
            return with_constant(BinaryOperator.FLOOR_DIVIDE, words, len(place[1].record.fields))
        if (name := self.buffer(node)[0]) in self._scope.with_axes | self._scope.with_rows:
            return Value(nodes.Extent(name, 0, location=location), Scalar.U32)
        return Value(nodes.Length(name, location=location), Scalar.U32)


def field_of(row: Row, start: Value, field: str) -> Element:
    index = with_constant(BinaryOperator.ADD, start, row.record.fields.index(field))
    return Element(row.buffer, row.record.value_type, index)


def with_constant(operator: BinaryOperator, left: Value, right: int) -> Value:
    location = left.expression.location
    combined = nodes.Binary(operator, left.expression, nodes.Constant(Scalar.U32, right), location=location)
    return Value(combined, Scalar.U32, left.prelude)
