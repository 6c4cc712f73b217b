"""Where each descriptor or stream was opened, and which names are those of CGI variables."""

import re

import numpy as np

from headrace.analysis.paths.flows import reached_from
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, SiteEdges
from headrace.checks.taint.findings import SourceKind
from headrace.graphs.components import components_of
from headrace.llvm.code import Op
from headrace.llvm.source_types import TypeKind
from headrace.llvm.symbols import spellings
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, number_rows

_RESULT, _INT_BYTES = -1, 4
_OPENERS = {
    SourceKind.NETWORK: {_RESULT: "socket accept accept4", 3: "socketpair"},
    SourceKind.FILE: {_RESULT: "open openat creat mkstemp fopen freopen tmpfile popen gzopen", 0: "pipe pipe2"},
}
"""The functions that give a descriptor or a stream, by the argument that gets it."""
_REOPENERS = "fdopen fileno dup fcntl gzdopen"
"""What these give reads the same input as their first argument."""
_STANDARD_INPUT = {"stdin", "__stdinp"}
_CGI_VARIABLE = re.compile(
    r"HTTP_(?!PROXY$).+|QUERY_STRING|PATH_(INFO|TRANSLATED)|(REQUEST|CONTENT|REMOTE)_.+|SCRIPT_NAME|SERVER_(NAME|PROTOCOL)"
    r"|AUTH_TYPE|DOCUMENT_URI"
)
"""A web server sets these from the request. `HTTP_PROXY` is far more often a user's own setting."""


class Descriptors:
    """Follows descriptors, streams and names as they are moved. Memory goes by the names of variables and members."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._program, uses, values, code = program, program.uses, program.values, program.code
        slots = where(uses.is_access & ~uses.is_variable[uses.used])
        moved, is_store = uses.user[slots], uses.user_op[slots] == Op.STORE
        moved[is_store] = values.stored(moved[is_store])
        self._fields = number_rows(values.field[None])[0] + np.uint32(len(values))
        self._pointees, count = self._pointers_to_descriptors(first := int(self._fields.max(initial=0)) + 1)
        place = self._place(uses.used[slots])
        in_memory = np.where(is_store, [moved, place], [place, moved])[:, place != NONE]
        self.reopened = reopened = self._calls(_REOPENERS, 0)
        source, target = np.hstack(
            [ValueFlow(uses).moves, in_memory, self._through_pointers(), [values.argument(reopened, 0), reopened]]
        )
        function = np.append(values.function, np.full(first + count - len(values), NONE, np.uint32))
        is_jump = (function[source] == NONE) | (function[target] == NONE)
        # A helper such as `xfdopen` gives each caller its own descriptor back.
        slots, parameters = ValueFlow(uses).passed
        op = values.op.take(target, mode="clip")
        is_call, is_return = (op == Op.PARAMETER) & ~is_jump, (op == Op.CALL) & ~is_jump & ~np.isin(target, reopened)
        is_local, is_computed = ~(is_jump | is_call | is_return), values.function[uses.used[slots]] != NONE
        self._flow = InterproceduralGraph(
            function,
            Edges(source[is_local], target[is_local]),
            SiteEdges(uses.used[slots[is_computed]], parameters[is_computed], uses.user[slots[is_computed]]),
            SiteEdges(source[is_return], target[is_return], target[is_return]),
            Edges(source[is_jump], target[is_jump]),
        )

        variables = values.having(Op.GLOBAL)
        streams = variables[
            np.isin(values.name[variables], [n for n, each in enumerate(code.names) if each in _STANDARD_INPUT])
        ]
        self._is_opened = {
            kind: self._reached(np.concatenate([self._opened(*each) for each in openers.items()]))
            for kind, openers in _OPENERS.items()
        }
        # On Windows, `stdin` is a macro for `__acrt_iob_func(0)`.
        numbered = self._calls("__acrt_iob_func", 0)
        streams = np.append(streams, numbered[values.integer(values.argument(numbered, 0), -1) == 0])
        self._is_opened[SourceKind.STDIN] = self._reached(streams)
        requests = [row for row in code.texts if _CGI_VARIABLE.fullmatch(code.string(row) or "")]
        self._is_request = self._reached(np.array(requests, np.uint32))

    def kinds_of(self, descriptor: int) -> list[SourceKind]:
        """Empty if it is not known where it was opened."""
        if descriptor == NONE:
            return []
        if self._program.values.integer(np.array([descriptor], np.uint32), -1).item() == 0:
            return [SourceKind.STDIN]
        return [kind for kind, is_opened in self._is_opened.items() if is_opened[descriptor]]

    def may_name_request(self, name: int) -> bool:
        return bool(self._is_request[name])

    def _reached(self, nodes: Words) -> Mask:
        return reached_from(self._flow, nodes[nodes != NONE], self._program.device)

    def _pointers_to_descriptors(self, first: int) -> tuple[Words, int]:
        """For each pointer to an `int`, a node that it shares with those it is passed to or from. Also their count."""
        uses, types, pointee = (
            self._program.uses,
            self._program.code.typing.types,
            self._program.lowered.addressing.conversions.pointee,
        )
        is_pointer = (lookup(types.kind, pointee, 0) == TypeKind.INTEGER) & (
            lookup(types.size, pointee, 0) == _INT_BYTES
        )
        is_pointer &= ~uses.is_variable
        moves, variables = ValueFlow(uses).moves, uses.variable_accesses
        is_passed = is_pointer | mask_of(variables[1][is_pointer[variables[0]]], len(is_pointer))
        moves = moves[:, is_passed[moves].all(axis=0)]
        component, count = components_of(group(len(is_passed), *np.hstack([moves, moves[::-1]])))
        return np.where(mask_of(moves.ravel(), len(is_passed)), component + np.uint32(first), np.uint32(NONE)), count

    def _through_pointers(self) -> Words:
        """Joins each variable or member to the pointers that are made of its address."""
        addresses = where(self._pointees != NONE)
        pairs = np.stack([self._named_place(addresses), self._pointees[addresses]])
        pairs = pairs[:, (pairs[0] != NONE) & ~self._program.uses.is_variable[addresses]]
        return np.hstack([pairs, pairs[::-1]])

    def _place(self, addresses: Words) -> Words:
        """The node of what each leads to, or `NONE`."""
        named = self._named_place(addresses)
        return np.where(named == NONE, self._pointees[self._program.uses.places(addresses).base], named)

    def _named_place(self, addresses: Words) -> Words:
        values, base = self._program.values, self._program.uses.places(addresses).base
        variable = np.where(np.isin(values.op[base], (Op.LOCAL, Op.GLOBAL)), base, np.uint32(NONE))
        return np.where(values.field[addresses] != NONE, self._fields[addresses], variable)

    def _opened(self, position: int, names: str) -> Words:
        calls = self._calls(names, max(position, 0))
        return calls if position == _RESULT else self._place(self._program.values.argument(calls, position))

    def _calls(self, names: str, position: int) -> Words:
        """Those of these library functions that have an argument at that position, or need none."""
        program, wanted = self._program, set(names.split())
        functions = program.code.functions
        chosen = [
            each
            for each in where(~functions.is_defined).tolist()
            if not wanted.isdisjoint(spellings(functions.symbols[each]))
        ]
        calls: Words = program.calls.row[program.calls.sites_of(np.array(chosen, np.uint32)).site]
        return calls.compress(program.values.argument(calls, position) != NONE)
