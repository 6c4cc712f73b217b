"""The operations by their dotted ids, and the linking of calls to them."""

import importlib
import itertools
import re
from dataclasses import replace
from typing import Protocol

from headrace.errors import InputError
from headrace.ir import nodes, walk
from headrace.ir.nodes import Program
from headrace.ir.types import Scalar
from headrace.ir.validation.limits import Limits
from headrace.lang.lowering import lower_functions
from headrace.lang.source import Func, SourceFunction

_ID = re.compile(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)+")


class Registered(Protocol):
    id: str
    types: tuple[Scalar, ...]


_ops: dict[str, Registered] = {}


def register(op: Registered) -> None:
    if not _ID.fullmatch(op.id) or op.id.rpartition(".")[2] in list(Scalar):
        raise InputError(
            f"{op.id!r} is no op id. Use dotted lower-case words, as in `mine.double`, not ending in a type."
        )
    if _ops.setdefault(op.id, op) is not op:
        raise InputError(f"An op named `{op.id}` is already registered. Choose another id.")


def all_ops() -> dict[str, Registered]:
    # The library registers itself at the first use of any of its names, and a program may name an op before that.
    _ = importlib.import_module("headrace.ops").add
    return dict(sorted(_ops.items()))


def link(program: Program) -> Program:
    """Adds the scalar ops that the program calls by id, and all that they call.

    An op of several types has its first one under `id`, and each under `id.type`, as in `primitive.math.add.i32`.
    """
    functions = (program.entry, *program.functions)
    defined = {function.name for function in functions}
    # The program is not yet validated, so it may be a tree that no walk would finish.
    statements = (statement for function in functions for statement in walk.statements(function.body))
    called = {
        each.function for each in itertools.islice(statements, 20 * Limits().statements) if isinstance(each, nodes.Call)
    }
    wanted = [source for name in sorted(called - defined) if (source := _source_named(name))]
    return replace(program, functions=(*program.functions, *lower_functions(wanted, defined))) if wanted else program


def _source_named(name: str) -> SourceFunction | None:
    ops, (stem, _, suffix) = all_ops(), name.rpartition(".")
    op = ops.get(name) or ops.get(stem)
    if op is None or not isinstance(op, Func):
        return None
    kind = op.types[0] if name == op.id else next((each for each in op.types if each == suffix), None)
    return op.source.specialized(kind, name) if kind else None
