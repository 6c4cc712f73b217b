"""A closure or an inline constant may leave an outlives constraint for its parent to prove."""

import re

import numpy as np

from headrace.analysis.borrows.lifetimes import known_to_outlive
from headrace.ops.arrays import Mask, Words, mask_of, where
from headrace.ops.relations import closure, distinct_values, group, join, select
from headrace.rust.crate import Crate
from headrace.rust.points import Points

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
    reaches_parent = mask_of(origins[~_own_regions(crate, points, is_closure)[outlived]], len(crate.origin_number))
    return is_nested[body] & reaches_parent[longer]


def _own_regions(crate: Crate, points: Points, is_closure: Mask) -> Mask:
    """That of the closure's body, of its `&self`, and those that its arguments have but its type does not."""
    facts, number, body_of = crate.facts, crate.origin_number, crate.facts.outlives_graphs.graph_of
    count, body_count = len(number), len(is_closure)
    is_universal = mask_of(facts.universal_region[0], count)

    def highest(origins: Words) -> Words:
        """Per body, the largest number among these origins."""
        numbers = np.zeros(body_count, np.uint32)
        np.maximum.at(numbers, body_of[origins], number[origins])
        return numbers

    derefs = select(facts.use_of_var_derefs_origin, is_closure.take(body_of.take(facts.use_of_var_derefs_origin[1])))
    paths, rows = join(facts.root_paths, derefs[0])
    entries = distinct_values(facts.path_assigned_at_base[1][points.is_entry(facts.path_assigned_at_base[1])])
    is_argument = mask_of(points.at(facts.path_assigned_at_base, entries)[0], int(facts.path_starts[-1]))
    variables, origins = derefs[:, rows[is_argument[paths]]]

    at_entry = select(crate.outlives_at_entry, ~is_universal.take(crate.outlives_at_entry[0]))
    reached = join(closure(group(count, *at_entry), origins), np.arange(len(origins), dtype=np.uint32))
    regions, rows = select(reached, is_universal[reached[0]])
    in_type = crate.variable_number[variables[rows]] == 1
    # An annotation such as `|x: &'a T|` equates the argument with a region of the type and with `'a`, which is not in
    # the type. Both are the parent's.
    is_inherited = mask_of(rows[mask_of(regions[in_type], count)[regions]], len(origins))
    own = mask_of(regions[~is_inherited[rows]], count)

    # In the file, the region of `&self` comes first; it is the closure's own if it was numbered after the type's.
    regions, rows = regions[in_type], rows[in_type]
    first = regions[rows == rows[np.searchsorted(body_of[regions], body_of[regions])]]
    own[first[(number[first] > 1) & (number[first] == highest(regions)[body_of[first]])]] = True

    universal = where(is_universal)
    own[universal[number[universal] == highest(universal)[body_of[universal]]]] = True
    is_own: Mask = own & (number != 0) & is_closure.take(body_of)
    return is_own
