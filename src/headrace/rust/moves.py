"""Move errors, with the corrections for what rustc's facts leave out."""

import numpy as np

from headrace.analysis.borrows.initialization import Initialization
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import group, holds, join, select
from headrace.rust.crate import Crate
from headrace.rust.points import Points


def move_errors(crate: Crate, points: Points, initialization: Initialization) -> tuple[Words, Words]:
    """The (path, point) pairs that are errors, and those that the facts cannot decide."""
    facts = crate.facts
    accessed, access_points = facts.path_accessed_at_base
    parts, access = join(facts.descendants, accessed)
    reads = np.stack([parts, access_points.take(access)])
    uses, field_writes = _uses(crate, points), _field_writes(crate, points)
    bad_read, bad_use, bad_write = initialization.maybe_uninitialized(reads, uses, field_writes)

    # error :- accessed_base(M, P), uninit_in(M, P).
    # error :- accessed_base(M, P), moved_base(M, P), child*(C, M), uninit_in(C, P).
    reads, accessed = select(reads, bad_read), accessed[access[bad_read]]
    # rustc records reading `s.b` as reading `s`, so a moved part of what is only read proves nothing.
    is_whole = (reads[0] == accessed) | holds(facts.path_moved_at_base, accessed, reads[1])
    by_rustc = points.by_rustc(reads[1])
    read_is_error = is_whole & ~(by_rustc & _only_mentions(crate, points, reads[1]))

    uses = _unrecorded(crate, points, select(uses, bad_use))
    # A lone use may be `*x = constant`, but also a type ascription, which is legal.
    use_is_error = points.count_at(facts.var_used_at, uses[1]) != 1

    errors = [select(reads, read_is_error), select(uses, use_is_error), select(field_writes, bad_write)]
    undecided = [select(reads, by_rustc & ~read_is_error), select(uses, ~use_is_error)]
    return np.concatenate(errors, axis=1), np.concatenate(undecided, axis=1)


def _only_mentions(crate: Crate, points: Points, at: Words) -> Mask:
    """`let _ = x` and `match x` name a variable without reading it, and look like a read that does nothing else."""
    facts = crate.facts
    effects = points.count_at(facts.var_defined_at, at) + points.count_at(facts.path_moved_at_base, at)
    is_idle: Mask = (points.count_at(facts.var_used_at, at) == 1) & (effects == 0)
    return is_idle & ~points.is_terminator(at)


def _uses(crate: Crate, points: Points) -> Words:
    """`*x = ..` records a use of the variable `x`, but no access of its path."""
    uses = crate.facts.var_used_at
    is_result = crate.variable_number.take(uses[0]) == 0
    return join(crate.facts.root_paths, *select(uses, points.by_rustc(uses[1]) & ~is_result))


def _unrecorded(crate: Crate, points: Points, uses: Words) -> Words:
    """The uses that no access or assignment at the same statement accounts for."""
    facts, (paths, at) = crate.facts, uses
    parts, rows = join(facts.descendants, paths)
    is_access = mask_of(rows[holds(facts.path_accessed_at_base, parts, at[rows])], len(paths))
    return select(uses, ~(is_access | holds(facts.path_assigned_at_base, paths, at) | points.is_terminator(at)))


def _field_writes(crate: Crate, points: Points) -> Words:
    """`x.f = ..` needs `x` to be initialised."""
    facts = crate.facts
    writes = join(group(int(facts.path_starts[-1]), *facts.child_path), *facts.path_assigned_at_base)
    return select(writes, points.by_rustc(writes[1]) & crate.point_is_mid[writes[1]])
