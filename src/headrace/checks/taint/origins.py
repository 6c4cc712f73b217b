"""Which kind of input each source gives: by its rule, by where its descriptor was opened, or by its variable's name."""

import re

import numpy as np

from headrace.checks.taint.binding import Endpoint
from headrace.checks.taint.findings import SourceKind
from headrace.llvm.code import Op
from headrace.llvm.symbols import spellings
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import group, number_rows, reachable

_RESULT = -1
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


def source_kinds(program: AnalysedProgram, sources: list[Endpoint]) -> list[list[SourceKind]]:
    """The kinds that each may give, the most dangerous first."""
    values, opened = program.values, _Descriptors(program)

    def kinds_of(source: Endpoint) -> list[SourceKind]:
        entry, call = source.entry, np.array([source.row], np.uint32)
        if source.callee == NONE:
            return [entry.kind]
        if entry.descriptor:
            return opened.kinds_of(values.argument(call, entry.descriptor.position).item()) or [entry.kind]
        is_named = entry.kind is SourceKind.ENVIRONMENT and (name := values.argument(call, 0).item()) != NONE
        return [SourceKind.NETWORK if is_named and opened.may_name_request(name) else entry.kind]

    return list(map(kinds_of, sources))


class _Descriptors:
    """Follows descriptors, streams and names as they are moved. Memory goes by the names of variables and members."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._program, uses, values, code = program, program.uses, program.values, program.code
        slots = where(uses.is_access & ~uses.is_variable[uses.used])
        moved, is_store = uses.user[slots], uses.user_op[slots] == Op.STORE
        moved[is_store] = values.stored(moved[is_store])
        self._fields = number_rows(values.field[None])[0] + np.uint32(len(values))
        place = self._place(uses.used[slots])
        in_memory = np.where(is_store, [moved, place], [place, moved])[:, place != NONE]
        reopened = self._calls(_REOPENERS, 0)
        edges = np.hstack([ValueFlow(uses).moves, in_memory, [values.argument(reopened, 0), reopened]])
        self._flow = group(int(self._fields.max(initial=0)) + 1, *edges)

        variables = values.having(Op.GLOBAL)
        streams = variables[
            np.isin(values.name[variables], [n for n, each in enumerate(code.names) if each in _STANDARD_INPUT])
        ]
        self._is_opened = {
            kind: self._reached(np.concatenate([self._opened(*each) for each in openers.items()]))
            for kind, openers in _OPENERS.items()
        }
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
        return reachable(self._flow, nodes[nodes != NONE])

    def _place(self, addresses: Words) -> Words:
        """The node of the member or the variable that each lies in, or `NONE`."""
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
