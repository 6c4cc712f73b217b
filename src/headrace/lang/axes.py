"""Which of a function's buffers have axes, read from its syntax. That decides what `len` and a single index mean."""

import ast
from contextlib import suppress
from weakref import WeakKeyDictionary

from headrace.errors import KernelError
from headrace.lang.source import Func, SourceFunction

_known: WeakKeyDictionary[SourceFunction, set[str]] = WeakKeyDictionary()


def indexed_by_axis(source: SourceFunction) -> set[str]:
    subscripts = (each for each in ast.walk(source.syntax) if isinstance(each, ast.Subscript))
    return {ast.unparse(each.value) for each in subscripts if isinstance(each.slice, ast.Tuple)}


def with_rows(source: SourceFunction) -> set[str]:
    """Those whose axes the function uses, or passes to a func that does."""
    if source not in _known:
        # A recursive function meets its own entry, and is refused later.
        _known[source] = names = indexed_by_axis(source)
        for node in ast.walk(source.syntax):
            if isinstance(node, ast.Attribute) and node.attr == "shape":
                names.add(ast.unparse(node.value))
            elif isinstance(node, ast.Call) and isinstance(callee := source.static(node.func), Func):
                with suppress(KernelError, RecursionError):
                    names |= _passed(node, callee.source)
    return _known[source]


def _passed(call: ast.Call, callee: SourceFunction) -> set[str]:
    given = dict(zip(callee.parameter_names, call.args, strict=False)) | {
        each.arg: each.value for each in call.keywords
    }
    places = (name.partition(".") for name in with_rows(callee))
    return {ast.unparse(given[parameter]) + dot + field for parameter, dot, field in places if parameter in given}
