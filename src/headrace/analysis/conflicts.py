"""Conflicts between loans of one place, for any front end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.loans import BorrowFacts, PackedLoans, pack
from headrace.analysis.soundness import Bound, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix, neighbours_word
from headrace.graphs.rows import set_bits
from headrace.graphs.shards import Bits, Columns, Facts, Shard, cell, has_column, shards, windows
from headrace.graphs.solver import CORE_SECONDS_PER_WORD, propagate
from headrace.ops.arrays import Words, owners, where, whole_number
from headrace.ops.graph import Edges
from headrace.ops.relations import distinct


class ConflictKind(Enum):
    """The values are rustc's error codes."""

    TWO_MUTABLE = "E0499"
    MUTABLE_AND_SHARED = "E0502"


@dataclass(frozen=True, slots=True)
class Conflict:
    first: int
    """The loan with the smaller issue point; on a tie, the lower index."""
    second: int
    offset: int
    """That of `second`."""
    kind: ConflictKind


@hr.struct
class _Loans:
    """Loans with their bits. All loans of one place have adjacent bits, from `place_first` to `place_last`."""

    issues: Facts
    place_first: hr.In[hr.u32]
    place_last: hr.In[hr.u32]
    mutable_words: hr.In[hr.u32]


@hr.record
class _Found:
    """A loan's bit, and the loans of one column that conflict with it."""

    bit: hr.u32
    column: hr.u32
    others: hr.u32


@hr.struct
class _Reach:
    """A solved matrix, and the edges that lead against its flow."""

    against: Edges
    words: hr.In[hr.u32]


@hr.func
def _reaching(reach: _Reach, columns: Columns, column: hr.u32, point: hr.u32) -> hr.u32:
    """A path may end at a point that it cannot cross, so look at the neighbours too."""
    return reach.words[cell(columns, column, point)] | neighbours_word(
        reach.against, columns, reach.words, column, point
    )


@hr.kernel
def _find_conflicts(loans: _Loans, columns: Columns, issued: _Reach, used: _Reach, found: hr.Vector[_Found]) -> None:
    """One invocation lists the incompatible loans that are live where one loan is issued."""
    loan = hr.global_id()
    bit, point = loans.issues.bits[loan], loans.issues.nodes[loan]
    first, last = loans.place_first[loan], loans.place_last[loan]
    is_mutable = loans.mutable_words[bit // 32] >> bit & 1 != 0
    for column in range(max(first // 32, columns.first), last // 32 + 1):
        if not has_column(columns, column):
            break
        others = 0xFFFFFFFF if is_mutable else loans.mutable_words[column]
        if column == first // 32:
            others &= 0xFFFFFFFF << first
        if column == last // 32:
            others &= 0xFFFFFFFF >> 31 - last % 32
        if column == bit // 32:
            others &= ~(1 << bit)
        others &= _reaching(issued, columns, column, point) & _reaching(used, columns, column, point)
        if others != 0:
            found[found.atomic_reserve(1)] = _Found(bit, column, others)


class _Candidates(NamedTuple):
    loan: Words
    issued_at: Words
    place_first: Words
    place_last: Words


class ResidentShard:
    """One shard's inputs on its device."""

    def __init__(self, shard: Shard, loans: PackedLoans, candidates: _Candidates, mutable_words: hr.Array) -> None:
        self._shard, own = shard, shard.span(candidates.issued_at)
        first, last = shard.upload(candidates.place_first[own]), shard.upload(candidates.place_last[own])
        self._loans = _Loans(shard.facts((candidates.loan, candidates.issued_at)), first, last, mutable_words)
        self._uses, self._kills = shard.facts(loans.used_at), shard.facts(loans.killed_at)

    def solve(self) -> Words:
        """A row for each `_Found`, in any order."""
        shard, device = self._shard, self._shard.device
        killed = BitMatrix(shard, self._kills)

        def reach(seeds: Facts, direction: Direction) -> _Reach:
            matrix = propagate(BitMatrix(shard, seeds), direction, kill=killed)
            return _Reach(shard.graphs.resident_edges(direction.opposite, device), matrix.words)

        # live(L, P) :- reaches(issue(L), P), reaches(P, Q), used_at(L, Q).
        issued, used = reach(self._loans.issues, Direction.FORWARD), reach(self._uses, Direction.BACKWARD)
        threads = len(self._loans.place_first)
        found = hr.Vector(_Found, threads, "conflicts", device)
        for _ in hr.retrying(found):
            _find_conflicts.launch(self._loans, shard.columns, issued, used, found, threads=threads, device=device)
        return found.numpy().view(np.uint32).reshape(-1, 3)


class ConflictProblem:
    """Solves only for the loans that can conflict at all: those whose place has another loan, and a mutable one."""

    def __init__(self, loans: PackedLoans) -> None:
        self._loans = loans
        function = owners(loans.loan_starts)
        by_place = np.lexsort((loans.place, function))
        place = loans.place[by_place]
        is_first = np.ones(len(place), np.bool_)
        is_first[1:] = (place[1:] != place[:-1]) | (function[1:] != function[:-1])
        place_starts = np.append(where(is_first), np.uint32(len(place)))
        group = owners(place_starts)
        has_mutable = np.bincount(group[loans.is_mutable[by_place]], minlength=len(place_starts) - 1) > 0
        is_candidate = (has_mutable & (np.diff(place_starts) > 1))[group]

        ordered = Bits.choose(loans.loan_starts, is_candidate)
        of_loan = np.empty_like(ordered.of_atom)
        of_loan[by_place] = ordered.of_atom
        bits, (used, used_at) = replace(ordered, of_atom=of_loan), loans.used_at
        ends = np.concatenate([by_place.astype(np.uint32), used]), np.concatenate([loans.issued_at[by_place], used_at])
        window_first, window_last = windows(loans.cfgs, bits, *ends)
        self._bits = replace(bits, windows=(window_first, window_last))
        self.words = 2 * int((window_last - window_first).sum())
        """How many there are to solve."""
        group, chosen = group[is_candidate], by_place[is_candidate]
        first, last = ordered.of_atom[place_starts[group]], ordered.of_atom[place_starts[group + 1] - 1]
        self._candidates = _Candidates(chosen.astype(np.uint32), loans.issued_at[chosen], first, last)

    def shards(self, device: hr.Device, shard_words: int | None) -> Iterator[ResidentShard]:
        mutable_words = device.array(self._bits.words(where(self._loans.is_mutable)), copy=False)
        for shard in shards(self._loans.cfgs, self._bits, device, shard_words):
            yield ResidentShard(shard, self._loans, self._candidates, mutable_words)

    def conflicts(self, solved: Iterable[Words]) -> list[list[Conflict]]:
        loans = self._loans
        bits, columns, others = np.concatenate([np.empty((0, 3), np.uint32), *solved]).T
        row, position = set_bits(others)
        one, other = self._bits.atom_of[bits[row]], self._bits.atom_of[32 * columns[row] + position]
        lower, higher = distinct(np.stack([np.minimum(one, other), np.maximum(one, other)]))
        is_swapped = loans.issued_at[higher] < loans.issued_at[lower]
        first, second = np.where(is_swapped, higher, lower), np.where(is_swapped, lower, higher)
        bounds = np.searchsorted(lower, loans.loan_starts)
        base = np.repeat(loans.loan_starts[:-1], np.diff(bounds))
        both_mutable = loans.is_mutable[first] & loans.is_mutable[second]
        kinds = np.array([ConflictKind.MUTABLE_AND_SHARED, ConflictKind.TWO_MUTABLE])[both_mutable.view(np.uint8)]
        found = list(
            map(Conflict, (first - base).tolist(), (second - base).tolist(), loans.offset[second].tolist(), kinds)
        )
        return [found[start:stop] for start, stop in pairwise(bounds.tolist())]


@declares(Bound.EXACT, "the conflicts on some path of the graph")
def loan_conflicts(
    functions: Iterable[BorrowFacts], shard_words: int | None = None, *, device: hr.DeviceLike = None
) -> list[list[Conflict]]:
    """Each function's conflicts, sorted by (lower index, higher index). Exact over the paths of the control-flow graph.

    A loan is live at a point that its issue point reaches and that reaches one of its uses; empty paths count. Two
    loans of one place conflict when at least one is mutable and either is live at the other's issue point.
    `shard_words` bounds the size of one bit matrix, and never changes the result. The default suits the device.
    """
    if not isinstance(functions, Iterable):
        raise InputError(f"`functions` is a {type(functions).__name__}. Give a list of `BorrowFacts`.")
    budget = None if shard_words is None else whole_number(shard_words, "`shard_words`", least=1)
    problem = ConflictProblem(pack(list(functions)))
    target = device_for(device, core_seconds=CORE_SECONDS_PER_WORD * problem.words)
    return problem.conflicts(shard.solve() for shard in problem.shards(target, budget))
