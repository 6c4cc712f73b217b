"""A program as readable text. Two programs print alike only if they compute alike, so the text is also a cache key."""

from collections.abc import Iterable
from typing import assert_never

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression, Function, Program, Statement
from headrace.ir.types import Scalar

_SUFFIXED = (Scalar.I32, Scalar.U64, Scalar.I64, Scalar.F32, Scalar.F64)


def format_program(program: Program) -> str:
    parts = [_function(function, "func") for function in program.functions]
    size = program.workgroup_shape or program.workgroup_size
    return "\n".join([*parts, _function(program.entry, f"kernel(workgroup_size={size})")])


def _function(function: Function, keyword: str) -> str:
    parameters = ", ".join(f"{parameter.name}: {parameter.type}" for parameter in function.parameters)
    results = f" -> {', '.join(function.results)}" if function.results else ""
    lines = [f"{keyword} {function.name}({parameters}){results}:"]
    for array in function.arrays:
        space = "workgroup" if isinstance(array, nodes.WorkgroupArray) else "local"
        lines.append(f"    {space} {array.name}: {array.element}{list(array.shape or [array.length])}")
    lines += [f"    local {local.name}: {local.type}" for local in function.locals]
    walk.run(_body(function.body, "    ", lines))
    return "\n".join(lines) + "\n"


def _body(body: Body, indent: str, lines: list[str]) -> walk.Steps[None]:
    if not body:
        lines.append(f"{indent}pass")
    for statement in body:
        if isinstance(statement, nodes.Prelude):
            yield _body(statement.body, indent, lines)
            continue
        inner = walk.bodies(statement)
        for position, heading in enumerate(_headings(statement)):
            lines.append(indent + heading)
            if inner:
                yield _body(inner[position], indent + "    ", lines)


def _headings(statement: Statement) -> list[str]:
    """The statement's own line; for an `if`, one per branch."""
    match statement:
        case nodes.Assign():
            return [f"{statement.target} = {_expression(statement.value)}"]
        case nodes.Store():
            return [f"{statement.buffer}[{_expression(statement.index)}] = {_expression(statement.value)}"]
        case nodes.Atomic():
            arguments = _list([nodes.Variable(statement.buffer), statement.index, *statement.operands])
            return [f"{statement.target} = atomic_{statement.operator.value}({arguments})"]
        case nodes.Call():
            targets = f"{', '.join(statement.targets)} = " if statement.targets else ""
            return [f"{targets}call {statement.function}({_list(statement.arguments)})"]
        case nodes.If():
            first, *others = (f"if {_expression(branch.condition)}:" for branch in statement.branches)
            return [first, *(f"el{other}" for other in others), *(["else:"] if statement.otherwise else [])]
        case nodes.For():
            values = f"range({_list([statement.start, statement.stop])})"
            return [f"for {statement.variable} in {f'reversed({values})' if statement.reverse else values}:"]
        case nodes.Loop():
            return ["loop:"]
        case nodes.Block():
            return ["block:"]
        case nodes.Return():
            return [f"return {_list(statement.values)}".rstrip()]
        case nodes.Subgroup():
            return [f"{statement.target} = subgroup_{statement.operator.value}({_list(statement.operands)})"]
        case nodes.Print():
            return [f"print({_message(statement)})"]
        case nodes.Assert():
            return [f"assert {_expression(statement.condition)}, {_message(statement)}"]
        case nodes.Break() | nodes.Continue() | nodes.Barrier():
            return [type(statement).__name__.lower()]
        case _:
            assert_never(statement)


def _message(statement: nodes.Print | nodes.Assert) -> str:
    return ", ".join([repr(list(statement.texts)), *map(_expression, statement.values)])


def _list(expressions: Iterable[Expression]) -> str:
    return ", ".join(map(_expression, expressions))


def _expression(node: Expression, *, nested: bool = False) -> str:
    match node:
        case nodes.Variable():
            return node.name
        case nodes.Constant():
            return f"{node.value!r}:{node.type}" if node.type in _SUFFIXED else repr(node.value)
        case nodes.Load():
            return f"{node.buffer}[{_expression(node.index)}]"
        case nodes.Binary() if node.operator.value in ("min", "max", "pow"):
            return f"{node.operator.value}({_list([node.left, node.right])})"
        case nodes.Binary():
            text = f"{_expression(node.left, nested=True)} {node.operator.value} {_expression(node.right, nested=True)}"
        case nodes.Id():
            return f"{node.kind.value}({'' if node.axis is None else node.axis})"
        case nodes.Extent():
            return f"{node.buffer}.shape[{node.axis}]"
        case nodes.Position():
            return f"position({_list([nodes.Variable(node.buffer), *node.indices])})"
        case nodes.FusedMultiplyAdd():
            return f"fma({_list(walk.operands(node))})"
        case nodes.Length():
            return f"len({node.buffer})"
        case nodes.Unary():
            return f"{node.operator.value}({_expression(node.operand)})"
        case nodes.Select():
            condition, if_true, if_false = (_expression(operand, nested=True) for operand in walk.operands(node))
            text = f"{if_true} if {condition} else {if_false}"
        case nodes.Cast():
            return f"{node.type}({_expression(node.operand)})"
        case nodes.Bitcast():
            return f"bitcast({node.type}, {_expression(node.operand)})"
        case _:
            assert_never(node)
    return f"({text})" if nested else text
