"""The data flow of instructions, and of calls to the program's own functions."""

import numpy as np

from headrace.llvm.code import Kind, Op
from headrace.memory.dependence.network import Moment, Network, Touch
from headrace.memory.dependence.pooling import channels_of
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import Multimap, join, select
from headrace.ops.tables import rows_at


class Statements:
    """A struct that is held as a value has two nodes, for its first word and for the rest, as it has two registers."""

    def __init__(self, network: Network, is_data: Mask, left_out: Words | None = None) -> None:
        """`is_data` tells, for each operand, whether it flows into its instruction.

        The loads and stores that are `left_out` touch no memory.
        """
        self.network, values = network, network.values
        self.upper = np.arange(len(values), dtype=np.uint32)
        is_pair = (values.kind == Kind.AGGREGATE) & (values.block != NONE)
        uses = network.uses
        is_pair[uses.user[is_pair[uses.used] & ((uses.user_op == Op.STORE) | (uses.user_op == Op.RETURN))]] = True
        self.upper[is_pair] = network.statements(where(is_pair))
        self.flows = values.function[uses.used] != NONE
        """For each operand, whether it is computed at run time."""
        self.flows &= (values.op[uses.used] != Op.LOCAL) & (values.block[uses.user] != NONE)
        self._add_operands(is_data & self.flows & (uses.user_op != Op.CALL))
        self._add_memory(left_out)

    def _add_operands(self, flows: Mask) -> None:
        network, upper = self.network, self.upper
        values, used, user = network.values, network.uses.used[flows], network.uses.user[flows]
        is_member = values.op[user] == Op.EXTRACT
        is_high = is_member & (values.number[user] >= network.uses.code.pointer_size)
        is_low = is_member & (values.number[user] + values.size[user] <= network.uses.code.pointer_size)
        network.local.add(np.where(is_high, upper[used], used), user)
        network.local.add(*select(upper[[used, user]], ((upper[used] != used) | (upper[user] != user)) & ~is_low))

    def _add_memory(self, left_out: Words | None) -> None:
        network, values, width = self.network, self.network.values, self.network.uses.code.pointer_size
        for op, position, kinds in (
            (Op.LOAD, None, [Touch.READ]),
            (Op.STORE, 1, [Touch.WRITE]),
            (Op.EXCHANGE, 1, [Touch.READ, Touch.WRITE]),
            (Op.COMPARE_EXCHANGE, 2, [Touch.READ, Touch.ADD]),
        ):
            rows = values.having(op)
            rows = rows if left_out is None else rows[~mask_of(left_out, len(values))[rows]]
            addresses = values.operand(rows, 0)
            plain = network.uses.is_variable[addresses]
            self._add_plain(rows[plain], addresses[plain], is_store=op is Op.STORE)
            rows, spots = rows[~plain], network.regions.spots(addresses[~plain])
            moved = rows if position is None else values.operand(rows, position)
            sizes, channels = values.size[moved], channels_of(network.uses, addresses[~plain], moved)
            is_split = (self.upper[rows] != rows) & (sizes > width)
            for how in kinds:
                network.touch(how, rows, spots, np.where(is_split, width, sizes), channels=channels)
                network.touch(how, self.upper[rows[is_split]], spots[is_split].moved(width), sizes[is_split] - width)
        rows = values.having(Op.NEXT_ARGUMENT)
        areas, which = network.regions.behind(network.regions.spots(values.operand(rows, 0)))
        network.touch(Touch.READ, rows[which], areas, 1)

    def _add_plain(self, rows: Words, variables: Words, *, is_store: bool) -> None:
        network, values, nodes = self.network, self.network.values, rows.copy()
        if is_store:
            # A narrow member of a union leaves the other bytes as they were.
            loads, widest = values.having(Op.LOAD), np.zeros_like(values.size)
            np.maximum.at(widest, values.operand(loads, 0), values.size[loads])
            narrow = where(values.size[values.operand(rows, 1)] < widest[variables])
            nodes[narrow] = network.relays(values.function[rows[narrow]], rows[narrow])
            network.local.add(rows[narrow], nodes[narrow])
            network.assign(Moment.ENTRY, rows[narrow], variables[narrow], nodes[narrow], False)
        network.assign(Moment.READ, rows, variables, nodes, is_store)

    def arguments(self, rows: Words) -> tuple[Words, Words, Words]:
        """For each argument of these calls: the index of its call, its position, and its slot among all operands."""
        operands = self.network.values.operands
        slots, call = join(Multimap(operands.starts, np.arange(len(operands.values), dtype=np.uint32)), rows)
        position = slots - operands.starts[rows[call]]
        return call[position > 0], position[position > 0] - 1, slots[position > 0]

    def add_arguments(self, nodes: Words, slots: Words) -> None:
        """The operands in these slots flow into the nodes."""
        nodes, used = nodes[self.flows[slots]], self.network.uses.used[slots[self.flows[slots]]]
        self.network.local.add(used, nodes)
        self.network.local.add(*select(np.stack([self.upper[used], nodes]), self.upper[used] != used))

    def add_calls(self) -> Words:
        """Joins arguments to parameters and returns to results. Gives the nodes of the arguments."""
        network, values, functions, calls = (
            self.network,
            self.network.values,
            self.network.functions,
            self.network.calls,
        )
        site, callee = rows_at(
            calls.edges, functions.is_defined[calls.edges.callee] & (calls.row[calls.edges.site] != NONE)
        )
        rows, is_callback = calls.row[site], calls.via[site] != NONE

        pair, position, slots = self.arguments(rows)
        given = np.full(len(network.uses.used), NONE, np.uint32)
        given[slots] = 0
        used_slots = where(given == 0)
        given[used_slots] = network.statements(network.uses.user[used_slots])
        self.add_arguments(given[used_slots], used_slots)

        rest = network.relays(np.arange(len(functions)))
        target = callee[pair]
        is_fixed = position < functions.parameter_count[target]
        receiver = np.where(is_fixed, functions.body_starts[target] + position, rest[target])
        network.call_edges.add(*select(np.stack([given[slots], receiver, site[pair]]), ~is_callback[pair]))
        self._add_variadic(rest)

        # The library gives a callback some of the pointers that it was given.
        parameters = values.having(Op.PARAMETER)
        bounds = np.searchsorted(values.function[parameters], np.arange(len(functions) + 1)).astype(np.uint32)
        passed = where(is_callback[pair] & (values.kind[network.uses.used[slots]] == Kind.POINTER))
        receiver, passed = join(Multimap(bounds, parameters), target[passed], passed)
        network.call_edges.add(given[slots[passed]], receiver, site[pair[passed]])

        returns = values.having(Op.RETURN)
        bounds = np.searchsorted(values.function[returns], np.arange(len(functions) + 1)).astype(np.uint32)
        returned, pair = join(Multimap(bounds, returns), callee)
        has_value = values.operands.counts[returned] > 0
        returned, pair = returned[has_value], pair[has_value]
        network.return_edges.add(returned, rows[pair], site[pair])
        network.return_edges.add(self.upper[returned], self.upper[rows[pair]], site[pair])
        return given[used_slots]

    def _add_variadic(self, rest: Words) -> None:
        """`va_start` writes the variadic arguments to the memory that the list points to."""
        network, values = self.network, self.network.values
        starts_list = np.array([each.startswith("llvm.va_start") for each in network.functions.symbols], np.bool_)
        site, callee = network.calls.edges
        rows = network.calls.row[site[starts_list[callee]]]
        areas, which = network.regions.behind(network.regions.spots(network.uses.argument(rows, 0)))
        network.local.add(rest[values.function[rows]], rows)
        network.touch(Touch.ADD, rows[which], areas, 1)
