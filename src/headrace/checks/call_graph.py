"""Who can call whom."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property, partial
from heapq import heappop, heappush
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.checks.shown_sites import ShownSites
from headrace.errors import InputError, LimitError
from headrace.llvm.functions import Function, find_functions, meaning, qualified
from headrace.llvm.listing import Listing
from headrace.llvm.mangling import is_mangled
from headrace.llvm.symbols import spellings
from headrace.memory.calls import Calls
from headrace.memory.models import Models
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, lookup, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, distinct, distinct_values, group, join
from headrace.ops.shared_lists import SharedLists, unite

MOST_EDGES = 50_000_000
"""For `edges` and `to_networkx`, which list every pair of a caller and a callee."""


class NoTarget(StrEnum):
    """Why a call through a pointer has no callee."""

    UNREACHABLE = "unreachable"
    """No entry reaches the caller, so nothing gives the pointer a value."""
    EXTERNAL = "external"
    """The pointer comes from outside the program."""
    FILTERED = "filtered"
    """Functions reach the pointer, but the type filter removed them all."""
    NEVER_SET = "never-set"
    """No function's address reaches the pointer."""


@dataclass(frozen=True, slots=True)
class Call:
    caller_id: int
    callee_ids: tuple[int, ...]
    indirect: bool
    via: str | None
    """For a callback: the external function, called here, that makes it."""
    file: str | None
    line: int | None
    column: int | None
    may_be_external: bool
    """Whether the pointer may also hold a function from outside the program."""
    no_target: NoTarget | None


@dataclass(frozen=True)
class CallGraph:
    """Methods take a `Function`, or a name as `find` does. A name stands for every copy of that function."""

    functions: list[Function]
    calls: list[Call]
    entries: list[int]
    """The functions that run without a call from the program."""
    unknown_externals: list[str]
    """External functions that are used and have no model."""
    device: str
    _is_unused_library: Callable[[str], bool] | None = field(default=None, repr=False, compare=False)

    def find(self, name: str) -> Function:
        """The function `name` or `file.c:name`, where any unique suffix of the path will do.

        Each unit has its own copy of a header's `static` function. This gives the first, and `find_all` gives all.
        """
        return self.find_all(name)[0]

    def find_all(self, name: str) -> list[Function]:
        return find_functions(self.functions, name)

    @cached_property
    def labels(self) -> list[str]:
        """For each function, what `find` needs to be told: its name, with its file if the name is not enough."""
        files = defaultdict(set)
        for function in self.functions:
            files[function.name].add(function.file)
        return [each.name if len(files[each.name]) == 1 else qualified(each) for each in self.functions]

    def edges(self) -> Words:
        """The distinct (caller, callee) rows of ids in ascending order, callbacks included."""
        return self._edges.T.copy()

    def callers(self, function: Function | str) -> list[Function]:
        callers, targets = self._sites
        return self._with_ids(callers[targets.having(self._mask(function))])

    def callees(self, function: Function | str) -> list[Function]:
        callers, targets = self._sites
        return self._with_ids(join(targets.lists, distinct_values(targets.which[self._mask(function)[callers]]))[0])

    def path(self, start: Function | str, end: Function | str, *, prefer_direct: bool = False) -> list[Function] | None:
        """A shortest chain of calls, both ends included, or None if there is none.

        With `prefer_direct`, the shortest of those with the fewest calls through pointers and callbacks.
        """
        starts, ends = ([each.id for each in find_path_end(self, function)] for function in (start, end))
        count, (callers, targets) = len(self.functions), self._sites
        is_cheap = [not prefer_direct or (not call.indirect and call.via is None) for call in self.calls]
        lists_with = group(count, targets.lists.values, owners(targets.lists.starts))
        sites_with, taken = group(len(targets.lists.counts), targets.which), set[int]()
        # Dijkstra's search, backward. No chain of direct calls costs as much as one call of another kind.
        waiting, onward = [(0, each, NONE) for each in sorted(ends)], {}
        while waiting:
            cost, function, callee = heappop(waiting)
            if function in onward:
                continue
            onward[function] = callee
            if function in starts:
                steps = [function]
                while onward[steps[-1]] != NONE:
                    steps.append(onward[steps[-1]])
                return [self.functions[step] for step in steps]
            # Functions leave the heap in order, so the first of a list of targets is the best for all its sites.
            for shared in set(lists_with.of(function).tolist()) - taken:
                taken.add(shared)
                for site in sites_with.of(shared).tolist():
                    heappush(waiting, (cost + (1 if is_cheap[site] else count), callers.item(site), function))
        return None

    def unreachable(self) -> list[Function]:
        """The defined functions that no entry reaches."""
        callers, targets = self._sites
        missed = where(~targets.reachable(len(self.functions), callers, np.array(self.entries, np.uint32))).tolist()
        return [self.functions[each] for each in missed if not self.functions[each].external]

    def to_networkx(self) -> Any:
        """A `networkx.DiGraph` over the ids.

        A node has `name`, `file`, `line`, `external` and `entry`. An edge has `indirect`: no call on it is direct.
        """
        try:
            import networkx  # type: ignore[import-untyped]
        except ImportError as error:
            raise ImportError("`to_networkx` needs NetworkX. Run `pip install networkx`, or use `edges()`.") from error

        graph, entries = networkx.DiGraph(), set(self.entries)
        for each in self.functions:
            place = {"file": each.file, "line": each.line}
            graph.add_node(each.id, name=each.name, **place, external=each.external, entry=each.id in entries)
        graph.add_edges_from(self._edges.T.tolist(), indirect=True)
        direct = (call for call in self.calls if not call.indirect and call.via is None)
        graph.add_edges_from(((call.caller_id, each) for call in direct for each in call.callee_ids), indirect=False)
        return graph

    def __repr__(self) -> str:
        return f"CallGraph({len(self.functions)} functions, {len(self.calls)} calls)"

    @cached_property
    def _edges(self) -> Words:
        """Callers, then callees."""
        callers, targets = self._sites
        pairs = distinct(np.stack([callers, targets.which]))
        if (count := int(targets.lists.counts[pairs[1]].sum(dtype=np.uint64))) > MOST_EDGES:
            raise LimitError(
                f"The call graph has up to {count:,} edges, and the limit for listing them is {MOST_EDGES:,}. "
                "Use `calls`, whose items share their `callee_ids`, or ask for `callers`, `callees` or a `path`."
            )
        callees = unite(len(self.functions), pairs, targets.lists)
        return join(callees.lists, callees.which)[::-1]

    @cached_property
    def _sites(self) -> tuple[Words, SharedLists]:
        """The caller and the callees of each call."""
        numbers: dict[tuple[int, ...], int] = {}
        which = np.array([numbers.setdefault(call.callee_ids, len(numbers)) for call in self.calls], np.uint32)
        lists = Multimap(starts_of(list(map(len, numbers))), np.fromiter(chain.from_iterable(numbers), np.uint32))
        return np.array([call.caller_id for call in self.calls], np.uint32), SharedLists(which, lists)

    def _ids(self, function: Function | str) -> Words:
        if isinstance(function, str):
            return np.array([each.id for each in self.find_all(function)], np.uint32)
        if not isinstance(function, Function) or self.functions[function.id : function.id + 1] != [function]:
            raise InputError(f"{function!r} is not in this call graph. Give a name, or an item of `functions`.")
        return np.array([function.id], np.uint32)

    def _mask(self, function: Function | str) -> NDArray[np.bool_]:
        return mask_of(self._ids(function), len(self.functions))

    def _with_ids(self, ids: Words) -> list[Function]:
        return [self.functions[each] for each in distinct_values(ids).tolist()]


def find_path_end(graph: CallGraph, function: Function | str) -> list[Function]:
    """Like `find_all`, but a library function that the program never names is no error, and gives none.

    The C library's headers rename some functions, so `sscanf` also finds `__isoc99_sscanf`.
    """
    if isinstance(function, str) and not any(
        each.name == function or meaning(each.symbol, function) for each in graph.functions
    ):
        renamed = [each for each in graph.functions if each.external and function in spellings(each.name)]
        if renamed or (graph._is_unused_library and graph._is_unused_library(function)):
            return renamed
    return graph._with_ids(graph._ids(function))


def call_graph(program: AnalysedProgram, *, folded: bool = False, keep: Sequence[str] = ()) -> CallGraph:
    """`folded` leaves out the standard library of C++ and Rust, but for the functions that `keep` names.

    A call of that library then counts as a callback of whatever it leads to.
    """
    calls, listing = program.calls, program.listing
    with program.stage("Listing calls"):
        unused = partial(_is_unused_library, program.models, program.function_names, listing.provenance.dropped)
        is_shown = ~(program.code.functions.is_library & folded)[listing.listed]
        for name in keep if not is_shown.all() else ():
            with suppress(InputError):
                is_shown[[each.id for each in find_functions(listing.functions, name)]] = True
        shown = listing.functions
        if not is_shown.all():
            shown = [replace(each, id=number) for number, each in enumerate(compress(shown, is_shown))]
        ids = lookup(np.where(is_shown, starts_of(is_shown)[:-1], np.uint32(NONE)), listing.function_ids, NONE)
        sites = ShownSites(calls, listing, ids)
        listed = _listed(sites, calls, listing)
        return CallGraph(shown, listed, sites.entries.tolist(), program.unknown_externals, program.device.name, unused)


def _is_unused_library(models: Models, names: list[str], dropped: list[str], name: str) -> bool:
    """Some models are for every name with a prefix, which a misspelling of one of the program's `names` may have."""
    if any(meaning(each, name) or each == name for each in dropped):
        return True
    if name in models.functions:
        return name not in names
    return models.find(name) is not None and not get_close_matches(name, names, cutoff=0.85)


def _listed(sites: ShownSites, calls: Calls, listing: Listing) -> list[Call]:
    first, lists = sites.first, sites.callees.lists
    values = lists.values.tolist()
    targets = [tuple(values[start:end]) for start, end in pairwise(lists.starts.tolist())]
    symbols = listing.code.functions.symbols
    via = [
        None if each == NONE else listing.short_name(each) if is_mangled(symbols[each]) else symbols[each]
        for each in sites.via.tolist()
    ]
    is_indirect, may_be_external = calls.is_indirect[first] | (sites.via != NONE), sites.having(calls.may_be_external)
    reasons = {
        None: sites.callees.counts > 0,
        NoTarget.EXTERNAL: may_be_external,
        NoTarget.UNREACHABLE: ~sites.having(calls.reachable()[calls.caller]),
        NoTarget.FILTERED: sites.having(calls.holds_function),
        NoTarget.NEVER_SET: np.ones(len(first), np.bool_),
    }
    why_none = np.array(list(reasons), np.object_)[np.argmax(list(reasons.values()), axis=0)]
    columns = sites.caller, sites.callees.which, is_indirect, may_be_external, why_none
    rows = zip(*(each.tolist() for each in columns), via, listing.places(calls.row[first]), strict=True)
    return [
        Call(caller, targets[which], indirect, by, file, line, column, outside, why)
        for caller, which, indirect, outside, why, by, (file, line, column) in rows
    ]
