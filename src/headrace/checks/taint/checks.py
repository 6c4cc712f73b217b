"""The limits that a function's own tests put on numbers and strings, at each place where it uses them.

An expression that is tested becomes a variable of an SSA form. A guard lowers its limit, a write to the expression or
to a part of it removes the limit, and where paths meet the highest counts.
"""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses
from headrace.analysis.flow.ssa import static_single_assignment
from headrace.checks.taint.expressions import ADD, DEEPEST, MULTIPLY, Expressions, Names
from headrace.checks.taint.formats import ENDLESS
from headrace.checks.taint.guards import CONSTANT, SOME, Guards, find_guards
from headrace.graphs.graph import GraphBatch
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Numbers
from headrace.memory.effects import NEW, argument, written_pointers
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import distinct, group, join, number_rows

_GLOBALS = np.uint64(0)
"""The name of what any call of the program's own code may write."""


class Checks:
    def __init__(self, uses: Uses, expressions: Expressions, models: Models, device: hr.Device) -> None:
        self._uses, self._expressions, values = uses, expressions, uses.values
        self._guards = guards = find_guards(uses, self._expressions)
        self._keys, self._variable = np.unique(self._key(self._tester(guards), guards.name), return_inverse=True)

        is_named = (values.op == Op.LOAD) | expressions.is_length | expressions.is_distance
        numbers = where(is_named & (values.kind == Kind.INTEGER))
        slots = where((uses.user_op == Op.CALL) & ~uses.is_first & (values.kind[uses.used] == Kind.POINTER))
        rows = np.concatenate([numbers, uses.user[slots]])
        names = np.concatenate([self._expressions.names(numbers), self._expressions.lengths(uses.used[slots])])
        variable = _find(self._keys, self._key(values.function[rows], names))
        limits, is_tested = np.full(len(rows), ENDLESS), variable != NONE
        if is_tested.any():
            limits[is_tested] = self._limits(rows[is_tested], variable[is_tested], self._writes(models, slots), device)

        self.longest = np.full(len(uses.used), ENDLESS)
        """For each operand, the most characters that the string can have, or `SOME`, or `CONSTANT`."""
        self.longest[slots] = limits[len(numbers) :]
        is_limited = limits[: len(numbers)] < ENDLESS
        self._numbers, self._most = _as_used(uses, numbers[is_limited], limits[: len(numbers)][is_limited])

    def add_limits(self, rows: Words, limits: Numbers) -> None:
        """These values are at most this, whatever is tested."""
        self._numbers, self._most = np.concatenate([self._numbers, rows]), np.concatenate([self._most, limits])

    def within(self, room: int) -> Words:
        """The values that are too small to overflow this room. If that is 0, and so unknown, any limit will do."""
        return self._numbers[self._most <= (room or SOME)]

    def _tester(self, guards: Guards) -> Words:
        code = self._uses.code
        functions: Words = owners(code.functions.block_starts)[code.block_edges[0, guards.edge]]
        return functions

    @staticmethod
    def _key(functions: Words, names: Names) -> Names:
        return names ^ functions.astype(np.uint64) << np.uint64(40)

    def _writes(self, models: Models, slots: Words) -> tuple[Words, Words, Numbers]:
        """Instructions that may change a tested expression, its variable, and the limit that it has afterwards."""
        uses, values, expressions, guards = self._uses, self._uses.values, self._expressions, self._guards
        parts, rows, guard, tester = [], guards.subject, np.arange(len(guards.edge)), self._tester(guards)
        for _ in range(DEEPEST):
            is_global = values.op[rows] == Op.GLOBAL
            parts += [(guard, expressions.names(rows)), (guard[is_global], np.full(is_global.sum(), _GLOBALS))]
            guard, inner = np.tile(guard, 2), np.concatenate([expressions.inner(rows), expressions.index(rows)])
            guard, rows = guard[inner != NONE], inner[inner != NONE]
        guard, names = map(np.concatenate, zip(*parts, strict=True))
        keys, which = np.unique(self._key(tester[guard], names), return_inverse=True)
        variables_of = group(len(keys), *distinct(np.stack([which, self._variable[guard]]).astype(np.uint32)))

        stores, calls = values.having(Op.STORE), values.having(Op.CALL)
        calls = calls[np.append(uses.code.functions.is_defined, True).take(expressions.callees(calls), mode="clip")]
        position = np.minimum(slots - values.operands.starts[uses.user[slots]] - 1, 62)
        written = _written_arguments(uses, models).take(expressions.callees(uses.user[slots]), mode="clip")
        slots = slots[written >> position & 1 != 0]
        rows = np.concatenate([stores, uses.user[slots], calls])
        addresses = expressions.names(np.concatenate([values.operand(stores, 0), uses.used[slots]]))
        part = _find(keys, self._key(values.function[rows], np.append(addresses, np.full(len(calls), _GLOBALS))))
        variable, rows = join(variables_of, part[part != NONE], rows[part != NONE])
        return rows, variable, self._clamps(rows, variable)

    def _clamps(self, rows: Words, variables: Words) -> Numbers:
        """In `if (length > room) length = room;` the assignment sets the limit that the test found exceeded."""
        uses, values, expressions, guards = self._uses, self._uses.values, self._expressions, self._guards
        numbers = where(values.op[guards.subject] == Op.LOAD)
        numbers = numbers[guards.limit[numbers] != CONSTANT]
        blocks = uses.code.block_edges[1, guards.other_edge[numbers]]
        guards_at = group(int(uses.code.functions.block_starts[-1]), blocks, numbers)
        writes = where(values.op[rows] == Op.STORE)
        guard, write = join(guards_at, values.block[rows[writes]], writes)
        stored = values.operand(rows[write], 1)
        is_constant = (values.op[stored] == Op.INTEGER) & (values.number[stored] >= 0)
        is_bound = np.equal(*(expressions.names(expressions.bare(each)) for each in (stored, guards.bound[guard])))
        is_clamp = (self._variable[guard] == variables[write]) & (is_constant | is_bound)
        is_clamp &= values.kind[stored] == Kind.INTEGER
        limits = np.full(len(rows), ENDLESS)
        limits[write[is_clamp]] = np.where(is_constant, np.minimum(values.number[stored], SOME), SOME)[is_clamp]
        return limits

    def _never_left(self) -> Mask:
        """For each block, whether it calls a function such as `die`, which exits without being declared to."""
        code, values = self._uses.code, self._uses.values
        returns = mask_of(values.function[values.having(Op.RETURN)], len(code.functions))
        exits, calls = np.append(code.functions.is_defined & ~returns, False), values.having(Op.CALL)
        calls = calls[exits.take(self._expressions.callees(calls), mode="clip")]
        return mask_of(values.block[calls], int(code.functions.block_starts[-1]))

    def _limits(self, reads: Words, read: Words, writes: tuple[Words, Words, Numbers], device: hr.Device) -> Numbers:
        """At each of the `reads`, the limit of the variable that is `read`."""
        code, values, guards = self._uses.code, self._uses.values, self._guards
        wanted = where(mask_of(read, len(self._keys))[self._variable])
        is_read = mask_of(read, len(self._keys))[writes[1]]
        rows, written, after = writes[0][is_read], writes[1][is_read], writes[2][is_read]

        # A guard's edge gets a node of its own, after the blocks of its function.
        split, (edges,) = number_rows(guards.edge[None, wanted])
        function_of, (source, target) = owners(code.functions.block_starts), code.block_edges
        added = starts_of(np.bincount(function_of[source[edges]], minlength=len(code.functions)))
        node_of = np.arange(len(function_of)) + added[function_of]
        middle = code.functions.block_starts[function_of[source[edges]] + 1] + np.arange(len(edges))
        arcs = np.hstack([node_of[code.block_edges], np.stack([middle, node_of[target[edges]]])])
        arcs[1, edges] = middle
        is_dead = np.append(self._never_left()[source], np.zeros(len(edges), np.bool_))
        arcs[1, is_dead] = arcs[0, is_dead]
        graphs = GraphBatch.from_edges(np.diff(code.functions.block_starts + added), arcs.T)

        # The reads, the writes, then a read and a write for each guard. A stable sort keeps a row's read first.
        guard, rows = np.repeat(wanted, 2), np.concatenate([reads, rows])
        node = np.concatenate([node_of[values.block[rows]], np.repeat(middle[split], 2)])
        function = np.concatenate([values.function[rows], self._tester(guards)[guard]])
        variable, (holder, _) = number_rows(
            np.stack([function, np.concatenate([read, written, self._variable[guard]])]).astype(np.uint32)
        )
        is_write = np.concatenate([np.arange(len(rows)) >= len(reads), np.arange(len(guard)) % 2 == 1])
        order = np.concatenate([np.argsort(rows, kind="stable"), len(rows) + np.arange(len(guard))])
        own = variable - np.searchsorted(holder, function)
        ssa = static_single_assignment(graphs, Accesses(node[order], own[order], is_write[order]), device=device)

        # The last value stands for an undefined one, which SSA numbers -1.
        place, limits = np.argsort(order), np.full(len(order) + len(ssa.phi_node) + 1, CONSTANT)
        limits[place[len(reads) : len(rows)]], limits[-1] = after, ENDLESS
        before, lowered = ssa.value[place[len(rows) :: 2]], place[len(rows) + 1 :: 2]
        while True:
            known = limits.copy()
            limits[lowered] = np.minimum(limits[before], guards.limit[wanted])
            np.maximum.at(limits, len(order) + ssa.operands[:, 0], limits[ssa.operands[:, 2]])
            if np.array_equal(known, limits):
                return limits[ssa.value[place[: len(reads)]]]


def _find(keys: Names, wanted: Names) -> Words:
    """The place of each among the ascending keys, or `NONE`."""
    places = np.searchsorted(keys, wanted)
    is_found = (places < len(keys)) & (np.append(keys, _GLOBALS)[places] == wanted)
    return np.where(is_found, places, NONE).astype(np.uint32)


def _written_arguments(uses: Uses, models: Models) -> Numbers:
    """For each function, and last for a call through a pointer, a bit for each argument that it may write through."""
    functions = uses.code.functions
    masks = np.full(len(functions) + 1, -1)
    for function in where(~functions.is_defined).tolist():
        if (model := models.find(functions.symbols[function])) is not None:
            masks[function] = 0
            for pointer in written_pointers(model):
                if pointer == argument(pointer.position):
                    masks[function] |= 1 << min(pointer.position, 62)
                elif pointer != NEW:
                    masks[function] = -1
    return masks


def _as_used(uses: Uses, rows: Words, limits: Numbers) -> tuple[Words, Numbers]:
    """Follows each through the arithmetic that it is part of, and drops it unless the result has a limit too.

    A digit that was tested does not limit the number that is built from it.
    """
    values, kept, limits = uses.values, np.ones(len(rows), np.bool_), np.maximum(limits, 0)
    user_of = np.arange(len(values), dtype=np.uint32)
    is_computed = (uses.user_op == Op.CAST) | (uses.user_op == Op.BINARY)
    user_of[uses.used[is_computed]] = uses.user[is_computed]
    current = rows
    for _ in range(DEEPEST):
        user = user_of[current]
        steps = where((user != current) & (values.op[user] == Op.BINARY))
        code, other = values.detail[user[steps]], sum(uses.constant(values.operand(user[steps], at)) for at in (0, 1))
        kept[steps] &= ((code == ADD) | (code == MULTIPLY)) & (other > 0)
        other = np.clip(other, 0, SOME)
        limits[steps] = np.minimum(np.where(code == ADD, limits[steps] + other, limits[steps] * other), SOME)
        current = user
    return rows[kept], limits[kept]
