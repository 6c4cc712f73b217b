"""The functions whose caller's constant selects a case of a `switch`, or an entry of a table of functions."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.specialisation import Context
from headrace.checks.taint.control_flow import ControlFlow
from headrace.checks.taint.expressions import Expressions
from headrace.llvm.code import GlobalFlag, Op
from headrace.llvm.uses import LONGEST_CHAIN
from headrace.memory.dependence.sdg import DependenceGraph
from headrace.memory.dependence.statements import arguments_of, called_back, has_arguments
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, reachable
from headrace.ops.tables import rows_at

_MOST_COPIED = 300_000
"""Nodes and blocks, for all contexts together. The functions that take the most go without."""


class _Table(NamedTuple):
    site: int
    targets: dict[int, int]
    """By index."""


class Dispatch:
    """A *selector* is a parameter that decides so, or that is passed on to one."""

    def __init__(self, program: AnalysedProgram, expressions: Expressions, flow: ControlFlow) -> None:
        self._program, self._flow, values, code = program, flow, program.values, program.code
        self._switches, self._tables = (
            defaultdict[int, dict[int, dict[int, int]]](dict),
            defaultdict[int, list[_Table]](list),
        )
        tested = expressions.propagated(values.operand(flow.last[code.case_edges[0]], 0))
        cases = np.stack([tested, *code.case_edges, code.case_values])[:, values.op[tested] == Op.PARAMETER]
        for parameter, block, target, constant in cases.T.tolist():
            self._switches[parameter].setdefault(block, {})[constant] = target
        for parameter, table in _tables(program, expressions):
            self._tables[parameter].append(table)

        is_passing = (program.calls.via == NONE) & has_arguments(values, program.calls)
        site, callee = program.calls.edges(is_passing, code.functions.is_defined & (code.functions.parameter_count > 0))
        arguments = arguments_of(values, program.calls.row[site])
        call, position, slot = rows_at(
            arguments, arguments.position < code.functions.parameter_count[callee[arguments.call]]
        )
        given, taken = (
            expressions.propagated(program.uses.used[slot]),
            code.functions.body_starts[callee[call]] + position,
        )
        is_passed = values.op[given] == Op.PARAMETER
        deciding = np.array([*self._switches, *self._tables], np.uint32)
        is_selector = reachable(group(len(values), taken[is_passed], given[is_passed]), deciding)[taken]
        self._passed, self._callers = (
            defaultdict[int, list[tuple[int, int]]](list),
            defaultdict[tuple[int, int], list[int]](list),
        )
        for outer, at, inner in np.stack([given, site[call], taken])[:, is_selector & is_passed].T.tolist():
            self._passed[outer].append((at, inner))
        is_constant = is_selector & (values.op[given] == Op.INTEGER)
        for inner, constant, at in np.stack([taken, values.integer(given), site[call]])[:, is_constant].T.tolist():
            self._callers[inner, constant].append(at)
        # What a library or a user passes is not known either.
        outside = np.append(program.calls.entry_points, where(called_back(program.uses, program.calls)))
        parameters = values.having(Op.PARAMETER)
        self._varying = np.append(
            taken[~is_passed & ~is_constant], parameters[np.isin(values.function[parameters], outside)]
        )
        self._passing = group(len(values), given[is_passed], taken[is_passed])

    def contexts(self, graph: DependenceGraph, is_wanted: Mask, holders: Words) -> dict[int, Context]:
        """A copy has only the wanted nodes. The functions that hold an end of a path have none."""
        function_of, count = self._program.values.function, len(self._program.code.functions)
        wanted = where(is_wanted & (graph.function != NONE))
        nodes_of, costs = group(count, graph.function[wanted], wanted), np.zeros(count, np.int64)
        costs[holders[holders != NONE]] = _MOST_COPIED + 1
        running, pending = dict[tuple[int, int], Words | None](), list(self._callers)
        for parameter, constant in pending:
            if (parameter, constant) in running:
                continue
            pending += [(inner, constant) for _, inner in self._passed[parameter]]
            running[parameter, constant] = None
            if costs[function := function_of.item(parameter)] <= _MOST_COPIED:
                nodes = nodes_of.of(function)
                blocks = self._running_blocks(function, parameter, constant) if len(nodes) else []
                block = lookup(self._program.values.block, graph.row[nodes], NONE)
                running[parameter, constant] = nodes = nodes[(block == NONE) | np.isin(block, blocks)]
                costs[function] += len(nodes) + len(blocks)
        order = np.argsort(costs, kind="stable")
        is_copied = mask_of(order[np.cumsum(costs[order]) <= _MOST_COPIED], count)

        selectors = np.array([parameter for parameter, _ in running], np.uint32)
        is_varying = reachable(self._passing, np.append(self._varying, selectors[~is_copied[function_of[selectors]]]))
        # A call enters one context, so with two selectors the constant of one is lost.
        selectors = np.unique(selectors)
        several = selectors[np.bincount(function_of[selectors], minlength=count)[function_of[selectors]] > 1]
        is_varying |= reachable(self._passing, several)
        numbers = {each: number for number, each in enumerate(running, start=1)}
        return {
            numbers[parameter, constant]: Context(
                function_of.item(parameter),
                self._callers.get((parameter, constant), []),
                nodes,
                [(at, numbers[inner, constant]) for at, inner in self._passed[parameter]],
                {each.site: each.targets[constant] for each in self._tables[parameter] if constant in each.targets},
                not is_varying[parameter],
            )
            for (parameter, constant), nodes in running.items()
            if nodes is not None and is_copied[function_of[parameter]]
        }

    def _running_blocks(self, function: int, parameter: int, constant: int) -> list[int]:
        switches, successors = self._switches[parameter], self._flow.successors
        sources, targets = self._program.code.block_edges
        seen = set(blocks := [self._program.code.functions.block_starts.item(function)])
        for block in blocks:
            if block in switches:
                onward = [switches[block].get(constant, targets.item(sources.searchsorted(np.uint32(block))))]
            else:
                onward = successors.of(block).tolist()
            blocks += [each for each in onward if each not in seen]
            seen.update(onward)
        return blocks


def _tables(program: AnalysedProgram, expressions: Expressions) -> Iterator[tuple[int, _Table]]:
    """Each call of an entry of a constant table, with the parameter that indexes it."""
    values, calls, given = program.values, program.calls, program.code.initializers
    sites = where(calls.is_indirect & (calls.via == NONE) & (calls.targets.counts > 1))
    entries = expressions.propagated(values.called(calls.row[sites]))
    sites, entries = (each[values.op[entries] == Op.LOAD] for each in (sites, entries))
    places = program.uses.places(addresses := values.address(entries))
    for at in where(values.has_flag(places.base, GlobalFlag.CONSTANT) & (places.stride != 0)).tolist():
        parameter, rows = _only_index(expressions, addresses[at : at + 1]), where(given.owner == places.base[at])
        # The entries of a long table are not told apart.
        if parameter != NONE and not given.stride[rows].any():
            index, rest = np.divmod(given.offset[rows].astype(np.int64) - places.offset[at], places.stride[at])
            is_entry = (rest == 0) & (values.op[given.value[rows]] == Op.FUNCTION)
            targets = zip(index[is_entry].tolist(), values.detail[given.value[rows[is_entry]]].tolist(), strict=True)
            yield parameter, _Table(sites.item(at), dict(targets))


def _only_index(expressions: Expressions, address: Words) -> int:
    """The parameter that is the one variable index on the way to the address, or `NONE`."""
    values, indices = expressions.values, list[int]()
    for _ in range(LONGEST_CHAIN):
        if values.op[address] != Op.ADDRESS:
            break
        indices += values.operands.of(address.item())[1:].tolist()
        address = values.address(address)
    index = expressions.propagated(expressions.without_cast(np.array(indices, np.uint32)))
    return index.item() if len(index) == 1 and values.op[index] == Op.PARAMETER else NONE
