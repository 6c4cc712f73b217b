"""The axes of arrays and of the launch, and the sizes of fixed arrays.

A buffer's type says nothing of its axes. How many it must have follows from its uses, those in callees included.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from headrace.errors import Diagnostic
from headrace.ir import nodes, walk
from headrace.ir.codes import Code
from headrace.ir.nodes import Function, IdKind, Node, Program
from headrace.ir.types import MAX_RANK, SUBGROUP_SIZE

MAX_WORKGROUP_BYTES = 16384
"""WebGPU guarantees no more."""
MAX_LOCAL_BYTES = 4096
"""Half of what WebGPU guarantees an invocation, which leaves room for its variables."""
SUBGROUP_BYTES = 12
"""Per invocation, of workgroup memory. A device without subgroups exchanges 32-bit and 64-bit values there."""


@dataclass
class Uses:
    """What a function and its callees do with one buffer."""

    ranks: dict[int, Node] = field(default_factory=dict)
    """Each number of indices that it is given, and where."""
    axes: dict[int, Node] = field(default_factory=dict)
    """Each axis whose extent is needed, and where."""
    atomic: Node | None = None

    def include(self, other: "Uses") -> None:
        self.ranks, self.axes = other.ranks | self.ranks, other.axes | self.axes
        self.atomic = self.atomic or other.atomic


class Shapes:
    """The uses of axes in a program, which need not be valid."""

    def __init__(self, callees_first: Sequence[Function]) -> None:
        self.uses: dict[str, dict[str, Uses]] = {}
        """By function and buffer."""
        self.ids: list[nodes.Id] = []
        self.subgroups: list[nodes.Subgroup] = []
        self.nested_positions: list[nodes.Position] = []
        self._functions = {function.name: function for function in callees_first}
        for function in callees_first:
            uses: dict[str, Uses] = {}
            for node in walk.all_nodes(function.body):
                if type(node) in _NOTED:
                    self._note(node, uses)
            self.uses[function.name] = uses

    def _note(self, node: Node, uses: dict[str, Uses]) -> None:
        match node:
            case nodes.Position():
                rank = len(node.indices)
                uses.setdefault(node.buffer, Uses()).include(Uses({rank: node}, dict.fromkeys(range(rank), node)))
                if any(isinstance(each, nodes.Position) for each in walk.expressions(node.indices)):
                    self.nested_positions.append(node)
            case nodes.Extent():
                uses.setdefault(node.buffer, Uses()).axes.setdefault(node.axis, node)
            case nodes.Atomic():
                uses.setdefault(node.buffer, Uses()).atomic = node
            case nodes.Id():
                self.ids.append(node)
            case nodes.Subgroup():
                self.subgroups.append(node)
            case nodes.Call() if node.function in self.uses:
                for parameter, argument in zip(self._functions[node.function].parameters, node.arguments, strict=False):
                    if (passed := self.uses[node.function].get(parameter.name)) and isinstance(
                        argument, nodes.Variable
                    ):
                        uses.setdefault(argument.name, Uses()).include(passed)

    def launch_rank(self, program: Program) -> int:
        return len(program.workgroup_shape) or 1 + max((each.axis or 0 for each in self.ids), default=0)


_NOTED = frozenset((nodes.Position, nodes.Extent, nodes.Atomic, nodes.Id, nodes.Subgroup, nodes.Call))


def check_shapes(program: Program, callees_first: Sequence[Function]) -> Iterator[Diagnostic]:
    shapes = Shapes(callees_first)
    yield from _check_launch(program, shapes)
    yield from _check_sizes(program, shapes)
    for position in shapes.nested_positions:
        message = "an index of one axis is itself read from an array of several"
        yield Code.BAD_SHAPE.at(position.location, message, "assign the index to a local first.")
    for function in callees_first:
        arrays = {array.name: array for array in function.arrays}
        for name, uses in shapes.uses[function.name].items():
            yield from _check_uses(name, uses, arrays.get(name))


def _check_uses(name: str, uses: Uses, array: nodes.FixedArray | None) -> Iterator[Diagnostic]:
    rank = len(array.shape) or 1 if array else next(iter(uses.ranks), MAX_RANK)
    for count, node in uses.ranks.items():
        if not 1 <= count <= MAX_RANK:
            message = f"`{name}` is given {count} indices, and an array has at most {MAX_RANK} axes"
            yield Code.BAD_SHAPE.at(node.location, message, "merge some axes with `reshape`.")
        elif count != rank:
            message = f"`{name}` is given {count} indices here, but elsewhere has {rank} axes"
            yield Code.BAD_SHAPE.at(node.location, message, "give one index for each axis.")
    for axis, node in uses.axes.items():
        if isinstance(node, nodes.Extent) and not 0 <= axis < rank:
            yield Code.BAD_SHAPE.at(node.location, f"`{name}` has no axis {axis}", f"use one from 0 to {rank - 1}.")
    if uses.atomic and isinstance(array, nodes.LocalArray):
        message = f"an atomic on the local array `{name}`"
        yield Code.BAD_ATOMIC.at(uses.atomic.location, message, "assign to it: no other invocation sees it.")


def _check_launch(program: Program, shapes: Shapes) -> Iterator[Diagnostic]:
    shape, size, rank = program.workgroup_shape, program.workgroup_size, min(shapes.launch_rank(program), MAX_RANK)
    if shape and (len(shape) > MAX_RANK or min(shape) < 1 or math.prod(shape) != size):
        message = f"a workgroup of {size} invocations cannot have the shape {shape}"
        yield Code.BAD_WORKGROUP.at(program.entry.location, message, f"give up to {MAX_RANK} positive extents.")
    for node in shapes.ids:
        if node.axis is not None and not 0 <= node.axis < rank:
            fix = f"use one from 0 to {rank - 1}{', or give `workgroup_size` more axes' * (0 < len(shape) < MAX_RANK)}."
            yield Code.BAD_SHAPE.at(node.location, f"the launch has no axis {node.axis}", fix)
        elif node.axis is None and node.kind is IdKind.GLOBAL and rank > 1:
            message = f"`global_id()` names no axis, and the launch has {rank}"
            yield Code.BAD_SHAPE.at(node.location, message, "name one, as in `hr.global_id(0)`.")
    if shapes.subgroups and size % SUBGROUP_SIZE:
        message = f"a subgroup operation in a workgroup of {size} invocations"
        fix = f"make `workgroup_size` a multiple of {SUBGROUP_SIZE}."
        yield Code.BAD_WORKGROUP.at(shapes.subgroups[0].location, message, fix)


def _check_sizes(program: Program, shapes: Shapes) -> Iterator[Diagnostic]:
    functions = program.entry, *program.functions
    for array in (array for function in functions for array in function.arrays if array.shape):
        if len(array.shape) > MAX_RANK or min(array.shape) < 1 or math.prod(array.shape) != array.length:
            message = f"`{array.name}` cannot have the shape {array.shape}"
            yield Code.BAD_SHAPE.at(array.location, message, f"give up to {MAX_RANK} positive extents.")
    shared_room = MAX_WORKGROUP_BYTES - SUBGROUP_BYTES * program.workgroup_size * bool(shapes.subgroups)
    local_arrays = [array for function in functions for array in function.local_arrays]
    limits: list[tuple[str, Sequence[nodes.FixedArray], int]] = [
        ("workgroup", program.entry.workgroup_arrays, shared_room),
        ("local", local_arrays, MAX_LOCAL_BYTES),
    ]
    for space, arrays, most in limits:
        if arrays and (size := sum(array.length * array.element.bits // 8 for array in arrays)) > most:
            message = f"the {space} arrays take {size:,} bytes"
            yield Code.BAD_WORKGROUP.at(arrays[-1].location, message, f"use at most {most:,}.")
