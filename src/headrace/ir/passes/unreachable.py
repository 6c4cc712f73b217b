"""Removes statements and functions that no path reaches, plain blocks, and loops that never repeat."""

from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Function, Program, Statement
from headrace.ir.passes.rewriting import with_bodies


def remove_unreachable_functions(program: Program) -> Program:
    called = {function.name for function in walk.callees_first(program)}
    return replace(program, functions=tuple(each for each in program.functions if each.name in called))


def remove_unreachable_code(function: Function) -> Function:
    body: list[Statement] = []
    walk.run(_prune(function.body, body, []))
    return replace(function, body=tuple(body))


def _prune(body: Body, kept: list[Statement], jumps: list[Statement]) -> walk.Steps[bool]:
    """Whether control can reach the end of the body. `jumps` gathers those that belong to the enclosing loop."""
    for statement in body:
        goes_on = not isinstance(statement, nodes.Break | nodes.Continue | nodes.Return)
        if isinstance(statement, nodes.Break | nodes.Continue):
            jumps.append(statement)
        if type(statement) is nodes.Block:
            goes_on = yield _prune(statement.body, kept, jumps)
        elif isinstance(statement, nodes.For | nodes.Loop):
            goes_on = yield _prune_loop(statement, kept)
        elif bodies := walk.bodies(statement):
            goes_on, pruned = False, [list[Statement]() for _ in bodies]
            for inner, into in zip(bodies, pruned, strict=True):
                goes_on |= yield _prune(inner, into, jumps)
            kept.append(with_bodies(statement, pruned))
        else:
            kept.append(statement)
        if not goes_on:
            return False
    return True


def _prune_loop(loop: nodes.For | nodes.Loop, kept: list[Statement]) -> walk.Steps[bool]:
    body: list[Statement] = []
    jumps: list[Statement] = []
    yield _prune(loop.body, body, jumps)
    runs_once = isinstance(loop, nodes.Loop) and len(jumps) == 1 and isinstance(body[-1], nodes.Break)
    kept += body[:-1] if runs_once else [with_bodies(loop, [body])]
    return isinstance(loop, nodes.For) or any(isinstance(jump, nodes.Break) for jump in jumps)
