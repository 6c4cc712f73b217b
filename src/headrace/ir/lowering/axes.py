"""Arrays and launches of several axes, as flat ones whose extents are uniforms."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from headrace.ir import nodes
from headrace.ir.additions import ShapedParameter
from headrace.ir.lowering.building import (
    apply,
    in_each_function,
    pass_everywhere,
    replace_expressions,
    replace_statements,
    when,
    with_parameters,
    word,
)
from headrace.ir.nodes import Expression, Function, IdKind, Program, Statement
from headrace.ir.types import SUBGROUP_SIZE, Scalar
from headrace.ir.validation.shapes import Shapes

NO_ELEMENT = word(0xFFFFFFFF)
"""An index past any buffer."""


def lower_array_axes(program: Program, shapes: Shapes) -> tuple[Program, tuple[ShapedParameter, ...]]:
    """Each buffer parameter whose axes are used is followed, at the end of the list, by its first extents."""
    ranks = {
        function.name: {
            position: 1 + max(uses.axes)
            for position, each in enumerate(function.parameters)
            if (uses := shapes.uses[function.name].get(each.name)) and uses.axes
        }
        for function in (program.entry, *program.functions)
    }
    if not any(uses.axes for function in shapes.uses.values() for uses in function.values()):
        return program, ()

    def lower(function: Function) -> Function:
        fixed = {array.name: array.shape or (array.length,) for array in function.arrays}

        def extent(buffer: str, axis: int) -> Expression:
            return word(fixed[buffer][axis]) if buffer in fixed else nodes.Variable(_extent_name(buffer, axis))

        def expression(node: Expression) -> Expression:
            if isinstance(node, nodes.Position):
                return _flat_index(node.indices, [extent(node.buffer, axis) for axis in range(len(node.indices))])
            return extent(node.buffer, node.axis) if isinstance(node, nodes.Extent) else node

        def statement(node: Statement) -> list[Statement]:
            if not isinstance(node, nodes.Call):
                return [node]
            passed = [(node.arguments[position], rank) for position, rank in ranks[node.function].items()]
            extents = [
                extent(each.name, axis)
                for each, rank in passed
                if isinstance(each, nodes.Variable)
                for axis in range(rank)
            ]
            return [replace(node, arguments=(*node.arguments, *extents))]

        declared = [
            nodes.Declaration(_extent_name(function.parameters[position].name, axis), Scalar.U32)
            for position, rank in ranks[function.name].items()
            for axis in range(rank)
        ]
        return with_parameters(replace_statements(replace_expressions(function, expression), statement), declared)

    entry = program.entry
    shaped = tuple(
        ShapedParameter(position, rank, is_exact=bool(shapes.uses[entry.name][entry.parameters[position].name].ranks))
        for position, rank in ranks[entry.name].items()
    )
    return in_each_function(program, lower), shaped


def _extent_name(buffer: str, axis: int) -> str:
    return f"<{buffer}.shape.{axis}>"


def _flat_index(indices: tuple[Expression, ...], extents: list[Expression]) -> Expression:
    unsigned = [nodes.Cast(Scalar.U32, index) for index in indices]
    flat: Expression = unsigned[0]
    for index, extent in zip(unsigned[1:], extents[1:], strict=True):
        flat = apply(apply(flat, "*", extent), "+", index)
    inside = [apply(index, "<", extent) for index, extent in zip(unsigned, extents, strict=True)]
    return nodes.Select(reduce(lambda left, right: apply(left, "&", right), inside), flat, NO_ELEMENT)


def workgroup_shape(program: Program, rank: int) -> tuple[int, ...]:
    """Unless the program says, a row of a workgroup is a subgroup, which then reads neighbouring memory."""
    size = program.workgroup_size
    if program.workgroup_shape or rank == 1:
        return program.workgroup_shape or (size,)
    row = math.gcd(size, SUBGROUP_SIZE)
    return *(1,) * (rank - 2), size // row, row


def lower_launch_axes(program: Program, shape: tuple[int, ...], *, runs_whole_workgroups: bool) -> Program:
    """Workgroups are numbered in C order, and cover the launch. With several axes, its extents become parameters."""
    extents = [nodes.Variable(f"<threads.{axis}>") for axis in range(len(shape))]
    group_counts = [
        apply(apply(extent, "+", size - 1), "//", size) for extent, size in zip(extents, shape, strict=True)
    ]

    def coordinate(kind: IdKind, axis: int) -> Expression:
        if len(shape) == 1:
            return nodes.Id(kind)
        if kind is IdKind.GLOBAL:
            return apply(apply(coordinate(IdKind.GROUP, axis), "*", shape[axis]), "+", coordinate(IdKind.LOCAL, axis))
        counts: Sequence[Expression] = group_counts if kind is IdKind.GROUP else list(map(word, shape))
        number: Expression = nodes.Id(kind)
        for count in reversed(counts[axis + 1 :]):
            number = apply(number, "//", count)
        return apply(number, "%", counts[axis]) if axis else number

    def expression(node: Expression) -> Expression:
        return coordinate(node.kind, node.axis) if isinstance(node, nodes.Id) and node.axis is not None else node

    program = in_each_function(program, lambda function: replace_expressions(function, expression))
    if len(shape) == 1:
        return program
    declared = [nodes.Declaration(extent.name, Scalar.U32) for extent in extents]
    program = pass_everywhere(program, declared)
    entry = with_parameters(program.entry, declared)
    if not runs_whole_workgroups:
        guards = [
            when(apply(coordinate(IdKind.GLOBAL, axis), ">=", each), nodes.Return())
            for axis, each in enumerate(extents)
        ]
        entry = replace(entry, body=(*guards, *entry.body))
    return replace(program, entry=entry)
