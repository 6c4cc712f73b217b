"""Applies the models of external functions, at each call and once more for calls through pointers."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.llvm.code import Op
from headrace.llvm.uses import Places, Uses, anywhere_in, at
from headrace.memory.models import Model, Models, Term
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.calls import World, add_callback, reachable_from
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import Multimap, group, join

_MULTIPLY, _SHIFT_LEFT = 2, 7
_FRESH_RESULT = Term("result", (Term("new"),))


def add_externals(
    builder: Builder, uses: Uses, is_carrier: Mask, callees: Callees, world: World, models: Models, is_taken: Mask
) -> Mask:
    """Gives, for each function, whether it is used and has neither a body nor a model."""
    values, functions = uses.values, uses.code.functions
    calls = values.having(Op.CALL)
    named = uses.values.callee(calls)
    calls_of = group(len(functions), named[named != NONE], calls[named != NONE])
    by_model: dict[Model | None, list[int]] = defaultdict(list)
    for function in np.flatnonzero(~functions.is_defined & (is_taken | (calls_of.counts > 0))).tolist():
        by_model[models.find(functions.symbols[function])].append(function)

    hidden: dict[object, Words] = defaultdict(lambda: builder.new_nodes([NONE]))
    for model, members in by_model.items():
        if model == ():
            continue
        chosen = np.array(members, np.uint32)
        rows, via = join(calls_of, chosen, chosen)
        operands = Multimap(values.operands.starts, np.where(is_carrier[uses.used], uses.used, np.uint32(NONE)))
        direct = _Calls(builder, uses, world, hidden, values.function[rows], rows, via)
        direct.result = builder.results_of(rows, is_carrier)
        direct.passed, direct.first, direct.last = operands.values, operands.starts[rows] + 1, operands.starts[rows + 1]
        direct.apply(model)

        taken = chosen[is_taken[chosen]]
        if len(taken):
            indirect = _Calls(builder, uses, world, hidden, taken, np.full_like(taken, NONE), taken)
            indirect.result, indirect.rest = callees.result[taken], callees.rest[taken]
            indirect.passed, starts = callees.parameters.values, callees.parameters.starts
            indirect.first, indirect.last = starts[taken], starts[taken + 1]
            # Each site then gets an object of its own.
            callees.allocates[taken] = model is not None and _FRESH_RESULT in model
            indirect.apply(model and tuple(effect for effect in model if effect != _FRESH_RESULT))
    return mask_of(np.array(by_model.get(None, []), np.uint32), len(functions))


class _Calls:
    """Calls that share a model. Call `i` passes the nodes `passed[first[i] : last[i]]`, and also `rest[i]`."""

    result: Words
    passed: Words
    first: Words
    last: Words

    def __init__(
        self,
        builder: Builder,
        uses: Uses,
        world: World,
        hidden: dict[object, Words],
        owner: Words,
        rows: Words,
        via: Words,
    ) -> None:
        self.builder, self.uses, self.world, self.hidden = builder, uses, world, hidden
        self.owner, self.rows, self.via = owner, rows, via
        self.rest = self.nothing = np.full_like(rows, NONE)
        self.fresh: Words | None = None

    def apply(self, model: Model | None) -> None:
        builder = self.builder
        if model is None:
            given = self.from_position(0)
            builder.copies.add(given, self.world.unknown)
            builder.copies.add(self.world.unknown, self.result)
            # This only shows where the functions were handed over: `add_world` calls them.
            add_callback(builder, self.owner, self.rows, self.via, reachable_from(builder, self.owner, given), [])
        for effect in model or ():
            match effect.operator, effect.operands:
                case "result", (value,):
                    builder.copies.add(self.nodes(value), self.result)
                case "hidden", (value,):
                    builder.copies.add(self.nodes(value), self.hidden[effect.name])
                case "escape", (value,):
                    builder.copies.add(self.nodes(value), self.world.unknown)
                case "store", (pointer, value):
                    builder.access(Access.STORE, self.places(pointer), self.nodes(value))
                case "copy", (target, source, *size):
                    builder.copy_memory(self.owner, self.places(target), self.places(source), *self.sizes(*size))
                case "call", _:
                    self.nodes(effect)

    def from_position(self, position: int | Words) -> Words:
        """A node for all the arguments from there on."""
        united = self.builder.new_nodes(self.owner)
        bounds = np.stack([np.minimum(self.first + position, self.last), self.last], axis=1).ravel()
        self.builder.copies.add(
            *join(Multimap(bounds, self.passed), 2 * np.arange(len(united), dtype=np.uint32), united)
        )
        self.builder.copies.add(self.rest, united)
        return united

    def sizes(self, term: Term | None = None) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The argument where it is a constant, and a constant that it is a multiple of. Either is 0 if unknown."""
        uses, values = self.uses, self.uses.values
        size, unit = np.zeros((2, len(self.rows)), np.int64)
        if term and term.operator == "arg" and (self.rows != NONE).all():
            rows = uses.argument(self.rows, int(term.name))
            size = np.maximum(uses.constant(rows), 0)
            is_product = (rows != NONE) & (values.op.take(rows, mode="clip") == Op.BINARY)
            rows = rows[is_product]
            left, right = (uses.constant(values.operand(rows, side)) for side in range(2))
            code = values.detail[rows]
            factor = np.select([code == _MULTIPLY, code == _SHIFT_LEFT], [left | right, 1 << (right & 15)], 0)
            unit[is_product] = np.maximum(factor, 0)
        return size, unit

    def places(self, term: Term) -> Places:
        if term.operator != "inside":
            return at(self.nodes(term))
        base = self.nodes(term.operands[0])
        if len(term.operands) == 1:
            return anywhere_in(base)
        return at(base).moved(0, np.maximum(self.sizes(term.operands[1])[0], 1), NONE)

    def nodes(self, term: Term) -> Words:
        builder = self.builder
        match term.operator:
            case "arg":
                slots = self.first + int(term.name)
                given = self.rest.copy()
                given[slots < self.last] = self.passed[slots[slots < self.last]]
                return given
            case "rest":
                return self.from_position(self.uses.code.functions.parameter_count[self.via])
            case "new":
                if self.fresh is None:
                    self.fresh = builder.new_nodes(self.owner)
                    builder.new_objects(self.fresh, self.owner, 0, Origin.HEAP, self.rows)
                return self.fresh
            case "library":
                return self.world.library.repeat(len(self.rows))
            case "unknown":
                return self.world.unknown.repeat(len(self.rows))
            case "hidden":
                return self.hidden[term.name].repeat(len(self.rows))
            case "nothing":
                return self.nothing
            case "call":
                pointers, *arguments = map(self.nodes, term.operands)
                return add_callback(builder, self.owner, self.rows, self.via, pointers, arguments)
        made = builder.new_nodes(self.owner)
        match term.operator:
            case "inside":
                builder.access(Access.SHIFT, self.places(term), made)
            case "load":
                builder.access(Access.LOAD, self.places(term.operands[0]), made)
            case _:
                builder.contents(self.nodes(term.operands[0]), made)
        return made
