"""The names of a function while it is being lowered."""

import ast
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from headrace.backends.device import ELEMENTS
from headrace.errors import KernelError
from headrace.ir import nodes
from headrace.ir.codes import Code
from headrace.ir.types import Location, Scalar
from headrace.lang import advice
from headrace.lang.axes import indexed_by_axis, with_rows
from headrace.lang.source import MISSING, SourceFunction, refuse
from headrace.lang.types import SourceType, StructType, scalar_of

_SIZE_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda left, right: left // right if right else 0,
    ast.LShift: lambda left, right: left << right % 32,
    ast.RShift: lambda left, right: left >> right % 32,
}


class Scope:
    def __init__(self, source: SourceFunction, name_of_callee: Callable[[SourceFunction], str]) -> None:
        self.source = source
        self.name_of_callee = name_of_callee
        self.types: dict[str, SourceType] = dict(source.signature.parameters)
        self.locals: list[nodes.Declaration] = []
        self.poisoned = set(source.parameter_names).difference(self.types)
        """Variables whose declaration was refused. Using one is not another error."""
        self.with_axes = indexed_by_axis(source)
        """The buffers that are given several indices somewhere in the function, or are declared with several axes."""
        self.with_rows = with_rows(source)
        """The buffers whose `len` is their first extent."""
        self._free: defaultdict[Scalar, list[str]] = defaultdict(list)
        self._taken: list[tuple[Scalar, str]] = []

    def refuse(self, code: Code, node: ast.expr | ast.stmt, message: str, fix: str) -> KernelError:
        return refuse(code, self.source.locate(node), message, fix)

    def unsupported(self, node: ast.expr | ast.stmt, what: str, fix: str) -> KernelError:
        message = f"{what} is not part of the kernel language"
        return self.refuse(Code.UNSUPPORTED_PYTHON, node, message, advice.for_syntax(node) or fix)

    def declare(self, name: str, kind: Scalar, location: Location) -> None:
        """The first assignment of a variable gives it its type."""
        if name not in self.types:
            self.types[name] = kind
            self.locals.append(nodes.Declaration(name, kind, location=location))

    def temporary(self, kind: Scalar, location: Location) -> nodes.Variable:
        """A variable that lasts until the end of the source statement."""
        if not self._free[kind]:
            self._free[kind].append(f"${len(self.locals)}")
            self.declare(self._free[kind][-1], kind, location)
        self._taken.append((kind, name := self._free[kind].pop()))
        return nodes.Variable(name, location=location)

    @contextmanager
    def statement(self) -> Iterator[None]:
        """Frees the statement's temporaries after it, so that their number does not grow with the function."""
        outer, self._taken = self._taken, []
        try:
            yield
        finally:
            for kind, name in reversed(self._taken):
                self._free[kind].append(name)
            self._taken = outer

    def place(self, node: ast.expr) -> tuple[str, SourceType] | None:
        """The IR name and type of a variable, parameter or struct field; `None` for anything else."""
        if isinstance(node, ast.Name) and node.id in self.source.local_names:
            if node.id in self.poisoned:
                raise KernelError([])
            if node.id in self.types:
                return node.id, self.types[node.id]
            raise self.refuse(Code.UNASSIGNED, node, f"`{node.id}` is read before it is assigned", "assign it first.")
        if isinstance(node, ast.Attribute) and (owner := self.place(node.value)):
            name, kind = owner
            fields = kind.fields if isinstance(kind, StructType) else {}
            if node.attr in fields:
                return f"{name}.{node.attr}", fields[node.attr]
            fix = (
                f"use one of {', '.join(fields)}."
                if fields
                else "only a struct has fields, and a buffer `shape` and `size`."
            )
            raise self.refuse(Code.UNKNOWN_NAME, node, f"`{name}` has no field `{node.attr}`", fix)
        return None

    def static(self, node: ast.expr) -> object:
        return self.source.static(node)

    def number(self, node: ast.expr) -> tuple[float, Scalar | None] | None:
        """A constant's value, and its type if it has one of its own."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            operand = None if isinstance(node.operand, ast.UnaryOp) else self.number(node.operand)
            return (-operand[0], None) if operand and not operand[1] else None
        if isinstance(node, ast.BinOp) and (power := self._power(node)) is not None:
            return power, None
        if (value := self.static(node)) is MISSING:
            return None
        kind = scalar_of(type(value))
        if isinstance(value, np.generic):
            # NumPy's default types say no more of what the writer meant than Python's own do.
            value, kind = value.item(), None if value.dtype in (np.int64, np.float64) else ELEMENTS.get(value.dtype)
        if isinstance(value, bool):
            return value, Scalar.BOOL
        if isinstance(value, int | float):
            return int(value) if isinstance(value, int) else float(value), Scalar.U32 if kind is Scalar.U8 else kind
        return None

    def _power(self, node: ast.BinOp) -> int | None:
        """`2**32` or `2**32 - 1`, which is how Python spells a large literal."""
        is_offset = isinstance(node.op, ast.Add | ast.Sub) and isinstance(getattr(node.left, "op", None), ast.Pow)
        if not (is_offset or isinstance(node.op, ast.Pow)):
            return None
        match self.number(node.left), self.number(node.right):
            case (int(left), None), (int(right), None) if is_offset:
                return left + right if isinstance(node.op, ast.Add) else left - right
            case (int(left), None), (int(right), None) if 0 <= right <= Scalar.U64.bits and not abs(left) >> 64:
                return int(left**right)
        return None

    def shape(self, node: ast.expr) -> tuple[int, ...]:
        """A size, or a tuple of sizes."""
        if isinstance(given := self.static(node), tuple) and all(isinstance(each, int) for each in given):
            return given
        return tuple(map(self.size, node.elts if isinstance(node, ast.Tuple) else [node]))

    def size(self, node: ast.expr) -> int:
        """An integer that is known when the kernel is compiled."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -self.size(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in _SIZE_ARITHMETIC:
            return int(_SIZE_ARITHMETIC[type(node.op)](self.size(node.left), self.size(node.right)))
        if (number := self.number(node)) and isinstance(number[0], int):
            return number[0]
        raise self.refuse(Code.BAD_WORKGROUP, node, "the length is not a constant", "use literals and constants.")
