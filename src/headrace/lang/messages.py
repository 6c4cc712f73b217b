"""`print` and `assert`, whose texts stay on the host while their values come from the kernel."""

import ast
from collections.abc import Iterator, Sequence

from headrace.ir import nodes
from headrace.ir.nodes import Body, Expression
from headrace.lang.expressions import Expressions
from headrace.lang.scope import Scope
from headrace.lang.values import Value, in_order, negated, spill, when


def lower_print(scope: Scope, expressions: Expressions, call: ast.Call) -> Body:
    separator = " "
    for keyword in call.keywords:
        if keyword.arg != "sep" or not isinstance(given := scope.static(keyword.value), str):
            raise scope.unsupported(
                call, f"`{ast.unparse(keyword)}` in `print`", "leave it out: each call is one line."
            )
        separator = given
    parts = [part for argument in call.args for part in (separator, *_parts(scope, expressions, argument))][1:]
    prelude, texts, values = _message(scope, parts)
    return (*prelude, nodes.Print(texts, values, location=scope.source.locate(call)))


def lower_assert(scope: Scope, expressions: Expressions, node: ast.Assert) -> Body:
    condition, location = expressions.lower(node.test), scope.source.locate(node)
    prelude, texts, values = _message(scope, list(_parts(scope, expressions, node.msg)) if node.msg else [])
    if not prelude:
        return (*condition.prelude, nodes.Assert(condition.expression, texts, values, location=location))
    # As in Python, the message is evaluated only on failure.
    held = spill(scope, condition)
    failure = nodes.Assert(held.expression, texts, values, location=location)
    return (*held.prelude, when(negated(held.expression), (*prelude, failure)))


def _parts(scope: Scope, expressions: Expressions, node: ast.expr) -> Iterator[str | Value]:
    if isinstance(text := scope.static(node), str):
        yield text
    elif isinstance(node, ast.JoinedStr):
        for part in node.values:
            if isinstance(part, ast.FormattedValue) and part.format_spec:
                raise scope.unsupported(node, "a format after a colon", "leave it out: a number is shown in full.")
            yield from _parts(scope, expressions, part.value if isinstance(part, ast.FormattedValue) else part)
    else:
        yield (
            expressions.index(node)
            if (number := scope.number(node)) and type(number[0]) is int
            else expressions.lower(node)
        )


def _message(scope: Scope, parts: Sequence[str | Value]) -> tuple[Body, tuple[str, ...], tuple[Expression, ...]]:
    texts, values = [""], []
    for part in parts:
        if isinstance(part, str):
            texts[-1] += part
        else:
            values.append(part)
            texts.append("")
    prelude, expressions = in_order(scope, values)
    return prelude, tuple(texts), tuple(expressions)
