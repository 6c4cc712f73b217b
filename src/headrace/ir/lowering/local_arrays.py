"""Moves the local arrays of callees into the entry. Nothing recurses, so all calls of a function can share them."""

from dataclasses import replace

from headrace.ir import nodes
from headrace.ir.lowering.building import replace_statements, with_parameters, word
from headrace.ir.nodes import Function, Program, Statement
from headrace.ir.types import Access, Buffer, Scalar

_COUNTER = nodes.Variable("<cleared>")


def hoist_local_arrays(program: Program) -> Program:
    """Each function clears its own arrays, so a back end need not. `program.functions` has callees first."""
    if not any(function.local_arrays for function in (program.entry, *program.functions)):
        return program
    needs: dict[str, dict[str, nodes.LocalArray]] = {}
    """Per function: its own arrays and its callees', under the names that the entry gives them."""

    def hoist(function: Function) -> Function:
        is_entry = function is program.entry
        own = {each.name if is_entry else f"<{function.name}.{each.name}>": each for each in function.local_arrays}
        passed: dict[str, nodes.LocalArray] = {}

        def extend(node: Statement) -> list[Statement]:
            if not isinstance(node, nodes.Call):
                return [node]
            passed.update({name: replace(each, name=name) for name, each in needs[node.function].items()})
            return [replace(node, arguments=(*node.arguments, *map(nodes.Variable, needs[node.function])))]

        body = (*map(_clear, function.local_arrays), *replace_statements(function, extend).body)
        counter = nodes.Declaration(_COUNTER.name, Scalar.U32)
        function = replace(function, body=body, locals=(*function.locals, counter))
        needs[function.name] = own | passed
        arrays = tuple(needs[function.name].values())
        if is_entry:
            return replace(function, local_arrays=arrays)
        parameters = [nodes.Declaration(each.name, Buffer(each.element, Access.OUT)) for each in arrays]
        return with_parameters(replace(function, local_arrays=()), parameters)

    functions = tuple(map(hoist, program.functions))
    return replace(program, functions=functions, entry=hoist(program.entry))


def _clear(array: nodes.LocalArray) -> Statement:
    zero = nodes.Constant(Buffer(array.element, Access.OUT).value_type, 0)
    return nodes.For(_COUNTER.name, word(0), word(array.length), (nodes.Store(array.name, _COUNTER, zero),))
