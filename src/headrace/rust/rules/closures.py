"""A closure or an inline constant may leave an outlives constraint for its parent to prove."""

import re

import numpy as np

from headrace.analysis.borrows.lifetimes import known_to_outlive
from headrace.ops.arrays import Mask, Words, mask_of, owners, where
from headrace.ops.relations import closure, distinct_values, group, join
from headrace.ops.tables import rows_at
from headrace.rust.facts.crate import Crate
from headrace.rust.rules.points import Points

_NESTED = re.compile(r"\{(closure|constant|synthetic)#\d+\}$")


def is_passed_to_parent(crate: Crate, points: Points, longer: Words) -> Mask:
    """For origins that lack a constraint: whether it is the parent's to prove, which the facts do not record."""
    facts = crate.facts
    body = facts.outlives_graphs.graph_of[longer]
    is_nested, is_closure = np.zeros((2, len(crate.body_names)), np.bool_)
    for each in distinct_values(body[crate.spelled_by_rustc[body]]):
        if nested := _NESTED.search(crate.body_names[each]):
            is_nested[each], is_closure[each] = True, nested[1] == "closure"
    if not is_nested.any():
        return is_nested[body]
    # The parent can name none of the closure's own regions, so it cannot help one that outlives only those.
    origins, outlived = known_to_outlive(facts, distinct_values(longer))
    reaches_parent = facts.origin_mask(origins[~_own_regions(crate, points, is_closure)[outlived]])
    return is_nested[body] & reaches_parent[longer]


def _own_regions(crate: Crate, points: Points, is_closure: Mask) -> Mask:
    """A closure's own regions: those of its body and its `&self`, and those in its arguments but not in its type."""
    facts, number, body_of = crate.facts, crate.origin_number, crate.facts.outlives_graphs.graph_of
    is_universal = facts.is_universal

    def highest(origins: Words) -> Words:
        """Per body, the largest number among these origins."""
        numbers = np.zeros(len(is_closure), np.uint32)
        np.maximum.at(numbers, body_of[origins], number[origins])
        return numbers

    derefs, assigned = facts.use_of_var_derefs_origin, facts.path_assigned_at_base
    derefs = rows_at(derefs, is_closure.take(body_of.take(derefs.origin)))
    paths, rows = join(facts.root_paths, derefs.variable)
    is_argument = facts.path_mask(assigned.path[points.is_entry(assigned.point)])
    variables, origins = rows_at(derefs, rows[is_argument[paths]])

    at_entry = rows_at(crate.outlives_at_entry, ~is_universal.take(crate.outlives_at_entry.longer))
    reached = closure(group(len(number), *at_entry), origins)
    is_region = is_universal[reached.values]
    regions, rows = reached.values[is_region], owners(reached.starts)[is_region]
    in_type = crate.variable_number[variables[rows]] == 1
    # An annotation such as `|x: &'a T|` equates the argument with a region of the type and with `'a`, which is not in
    # the type. Both are the parent's.
    is_inherited = mask_of(rows[facts.origin_mask(regions[in_type])[regions]], len(origins))
    own = facts.origin_mask(regions[~is_inherited[rows]])

    # In the file, the region of `&self` comes first; it is the closure's own if it was numbered after the type's.
    regions, rows = regions[in_type], rows[in_type]
    first = regions[rows == rows[np.searchsorted(body_of[regions], body_of[regions])]]
    own[first[(number[first] > 1) & (number[first] == highest(regions)[body_of[first]])]] = True

    universal = where(is_universal)
    own[universal[number[universal] == highest(universal)[body_of[universal]]]] = True
    is_own: Mask = own & (number != 0) & is_closure.take(body_of)
    return is_own
