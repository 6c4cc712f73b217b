"""Move errors, with the corrections for what rustc's facts leave out."""

from headrace.analysis.borrows.facts import PathAt
from headrace.analysis.borrows.initialization import Initialization
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import group, holds, join
from headrace.ops.tables import concatenated, rows_at
from headrace.rust.facts.crate import Crate
from headrace.rust.rules.points import Points


def move_errors(crate: Crate, points: Points, initialization: Initialization) -> tuple[PathAt, PathAt]:
    """The uses that are errors, and those that the facts cannot decide."""
    facts = crate.facts
    accessed, access_points = facts.path_accessed_at_base
    parts, access = join(facts.descendants, accessed)
    reads = PathAt(parts, access_points.take(access))
    uses, field_writes = _uses(crate, points), _field_writes(crate, points)
    bad_read, bad_use, bad_write = initialization.maybe_uninitialized(reads, uses, field_writes)

    # error :- accessed_base(M, P), uninit_in(M, P).
    # error :- accessed_base(M, P), moved_base(M, P), child*(C, M), uninit_in(C, P).
    reads, accessed = rows_at(reads, bad_read), accessed[access[bad_read]]
    # rustc records reading `s.b` as reading `s`, so a moved part of what is only read proves nothing.
    is_all_of_it = (reads.path == accessed) | holds(facts.path_moved_at_base, accessed, reads.point)
    by_rustc = points.by_rustc(reads.point)
    read_is_error = is_all_of_it & ~(by_rustc & _only_mentions(crate, points, reads.point))

    uses = _unrecorded(crate, points, rows_at(uses, bad_use))
    # A lone use may be `*x = constant`, but also a type ascription, which is legal.
    use_is_error = points.count_at(facts.var_used_at, uses.point) != 1

    errors = [rows_at(reads, read_is_error), rows_at(uses, use_is_error), rows_at(field_writes, bad_write)]
    undecided = [rows_at(reads, by_rustc & ~read_is_error), rows_at(uses, ~use_is_error)]
    return concatenated(errors), concatenated(undecided)


def _only_mentions(crate: Crate, points: Points, at: Words) -> Mask:
    """`let _ = x` and `match x` name a variable without reading it, and look like a read that does nothing else."""
    facts = crate.facts
    effects = points.count_at(facts.var_defined_at, at) + points.count_at(facts.path_moved_at_base, at)
    is_idle: Mask = (points.count_at(facts.var_used_at, at) == 1) & (effects == 0)
    return is_idle & ~points.is_terminator(at)


def _uses(crate: Crate, points: Points) -> PathAt:
    """`*x = ..` records a use of the variable `x`, but no access of its path."""
    uses = crate.facts.var_used_at
    is_result = crate.variable_number.take(uses.variable) == 0
    return PathAt(*join(crate.facts.root_paths, *rows_at(uses, points.by_rustc(uses.point) & ~is_result)))


def _unrecorded(crate: Crate, points: Points, uses: PathAt) -> PathAt:
    """The uses that no access or assignment at the same statement accounts for."""
    facts, (paths, at) = crate.facts, uses
    parts, rows = join(facts.descendants, paths)
    is_access = mask_of(rows[holds(facts.path_accessed_at_base, parts, at[rows])], len(paths))
    return rows_at(uses, ~(is_access | holds(facts.path_assigned_at_base, paths, at) | points.is_terminator(at)))


def _field_writes(crate: Crate, points: Points) -> PathAt:
    """`x.f = ..` needs `x` to be initialised."""
    facts = crate.facts
    writes = PathAt(*join(group(int(facts.path_starts[-1]), *facts.child_path), *facts.path_assigned_at_base))
    return rows_at(writes, points.by_rustc(writes.point) & crate.point_is_mid[writes.point])
