"""Slices: what a line depends on, or what depends on it, through data, control and memory."""

import os
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.control import control_pairs
from headrace.analysis.paths.flows import Flows
from headrace.c.code import OPEN_ENDED, Op
from headrace.c.dependence.externals import Sites, external_sites
from headrace.c.dependence.network import Network, Touch
from headrace.c.dependence.statements import Statements
from headrace.c.listing import Listing
from headrace.c.models import Model, Models
from headrace.errors import InputError
from headrace.graphs.graph import PackedGraphs
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import distinct_values, group, join, select

_POINTERS_DEEP = 2
"""An external function is taken to read this far behind its arguments, as `vprintf` does through its list."""


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    line: int
    function: str | None
    """None for the definition of a global variable."""


class Slicer:
    """The system dependence graph of a program."""

    def __init__(self, listing: Listing, network: Network, models: Models, device: hr.Device) -> None:
        self._listing, self._device = listing, device
        statements = Statements(network, np.ones(len(network.uses.used), np.bool_))
        self._add_control(network, statements, models)
        self._built = network.build()
        values, rows = network.values, self._built.row
        has_line = self._built.is_statement & (values.line.take(rows, mode="clip") != 0)
        self._has_line: Mask = has_line & (values.op.take(rows, mode="clip") != Op.LOCAL)
        self._is_shown = self._has_line & ~self._is_plumbing(network).take(rows, mode="clip")

    def _add_control(self, network: Network, statements: Statements, models: Models) -> None:
        values, functions, calls, code = network.values, network.functions, network.calls, network.uses.code
        statements.add_calls()
        # Making a call is apart from its result, or every line of the callee would depend on all that it returns.
        site, callee = select(calls.edges, functions.is_defined[calls.edges[1]] & (calls.row[calls.edges[0]] != NONE))
        called = distinct_values(calls.row[site])
        making = network.statements(called)
        statements.add_arguments(making, values.operands.starts[called])
        entry = network.relays(np.arange(len(functions)))
        network.call_edges.add(making[np.searchsorted(called, calls.row[site])], entry[callee], site)
        for model, sites in external_sites(statements, models):
            _add_external(sites, model)

        function_of = owners(functions.block_starts)
        blocks = network.relays(function_of)
        instructions = where(values.block != NONE)
        last = instructions[np.diff(values.block[instructions], append=NONE) != 0]
        branch, block = control_pairs(PackedGraphs(functions.block_starts, code.block_edges), self._device)
        network.local.add(last[branch], blocks[block])
        network.local.add(entry[function_of], blocks)
        _, row, is_statement = network.nodes.rows
        nodes = where(is_statement != 0)
        network.local.add(blocks[values.block[row[nodes]]], nodes)
        # A phi depends on the way by which control came.
        phis = values.having(Op.PHI)
        source, target = code.block_edges
        network.local.add(*join(group(len(blocks), target, last[source]), values.block[phis], phis))

    @staticmethod
    def _is_plumbing(network: Network) -> Mask:
        """Jumps, and the shared return that a compiler places at the closing brace."""
        values = network.values
        is_plumbing: Mask = np.isin(values.op, (Op.BRANCH, Op.RETURN)) & (values.operands.counts == 0)
        returns = where((values.op == Op.RETURN) & ~is_plumbing)
        returns = returns[values.op[values.operand(returns, 0)] == Op.LOAD]
        slots = values.operand(values.operand(returns, 0), 0)
        returns = returns[(values.op[slots] == Op.LOCAL) & (values.name[slots] == NONE)]
        is_plumbing[returns] = is_plumbing[values.operand(returns, 0)] = True
        return is_plumbing

    def slice(self, file: str, line: int, *, forward: bool) -> list[Line]:
        listing, built = self._listing, self._built
        values = listing.code.values
        is_here = (np.isin(values.file, files_named(listing, file)) & (values.line == line)).take(
            built.row, mode="clip"
        )
        is_here &= built.row != NONE
        criterion = where(is_here & self._has_line)
        if not len(criterion):
            raise self._no_code(file, line)
        starts = criterion if forward else np.concatenate([criterion, where(is_here & built.is_passed)])
        flows = Flows(built.graph if forward else built.graph.reversed(), starts, None, None, self._device)
        return self._lines(built.row[flows.is_reached & self._is_shown | mask_of(criterion, len(built.row))])

    def _lines(self, rows: Words) -> list[Line]:
        listing, values = self._listing, self._listing.code.values
        _, first = np.unique(
            values.file[rows].astype(np.uint64) << np.uint64(32) | values.line[rows], return_index=True
        )
        columns = (column[rows[first]].tolist() for column in (values.file, values.line, values.function))
        lines = [
            Line(listing.files[file], line, None if function == NONE else listing.function_name(function))
            for file, line, function in zip(*columns, strict=True)
        ]
        return sorted(lines, key=lambda each: (each.file, each.line))

    def _no_code(self, file: str, line: int) -> InputError:
        values, rows = self._listing.code.values, self._built.row[self._is_shown]
        lines = values.line[rows[np.isin(values.file[rows], files_named(self._listing, file))]].astype(np.int64)
        before, after = lines[lines < line], lines[lines > line]
        nearest = sorted(
            [*np.sort(before)[-1:].tolist(), *np.sort(after)[:1].tolist()], key=lambda each: abs(each - line)
        )
        if not nearest:
            return InputError(f"{file} has no code in this program. Pick a line of another file.")
        other = f" (on the other side, {file}:{nearest[1]})" if len(nearest) > 1 else ""
        return InputError(f"{file}:{line} has no code. The nearest line that has some is {file}:{nearest[0]}{other}.")


def files_named(listing: Listing, wanted: str) -> list[int]:
    """The one file whose path is, or ends with, the given one."""
    if not listing.files:
        raise InputError("The program has no debug information, so it has no lines. Compile it with -g.")
    whole, suffix = os.path.relpath(wanted or "."), PurePath(wanted).parts
    found = [index for index, path in enumerate(listing.files) if path == whole] or [
        index for index, path in enumerate(listing.code.files) if PurePath(path).parts[-len(suffix) :] == suffix
    ]
    names = sorted({listing.files[index] for index in found})
    if len(names) > 1:
        raise InputError(f"`{wanted}` matches several files. Use one of: {', '.join(names)}.")
    if not names:
        sources = sorted(path for path in listing.files if path.endswith(".c"))
        shown = ", ".join(sources[:8]) + (", ..." if len(sources) > 8 else "")
        raise InputError(f"There is no file `{wanted}` in the program. Its files include: {shown}.")
    return found


def _add_external(sites: Sites, model: Model | None) -> None:
    """All that such a call writes depends on all that it reads, except in a copy."""
    network, regions, rows = sites.network, sites.network.regions, sites.rows
    slots, call = sites.arguments(0, onward=True)
    sites.statements.add_arguments(rows[call], slots)
    sites.statements.add_arguments(rows, network.values.operands.starts[rows])
    network.local.add(rows, sites.statements.upper[rows])

    copies = [effect for effect in model or () if effect.operator == "copy"]
    for effect in copies:
        carriers, call = sites.add_copy(*effect.operands)
        network.local.add(rows[call], carriers)
    written = [effect.operands[0] for effect in model or () if effect.operator in ("write", "store")]
    for term in written:
        spots, reach, call = sites.memory(term)
        network.touch(Touch.ADD, rows[call], spots, reach)
    if copies and len(copies) + sum(effect.operator == "result" for effect in model or ()) == len(model or ()):
        return

    pointers, call = sites.pointers(0, onward=True)
    spots, reach = regions.spots(pointers), sites.reach(pointers)
    for _ in range(_POINTERS_DEEP + 1):
        for how in (Touch.READ, Touch.ADD) if model is None else (Touch.READ,):
            network.touch(how, rows[call], spots, reach)
        spots, which = regions.behind(spots)
        call, reach = call[which], np.full(len(which), OPEN_ENDED)
