"""Judges NLL's loan errors again by the location-sensitive rules, in the bodies that have any."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.analysis.borrows.liveness import in_local_scope
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import distinct, distinct_values, select
from headrace.rust.crate import Crate
from headrace.rust.excerpt import Excerpt
from headrace.rust.relations import LOAN, POINT
from headrace.rust.subsets import read_subsets


class Retrial(NamedTuple):
    """Per error. One that is neither is rejected by NLL alone."""

    stands: Mask
    hangs_on_drop: Mask


def retry(crate: Crate, errors: Words, device: hr.Device) -> Retrial:
    """`errors` are (loan, point) pairs, grouped by body."""
    excerpt = Excerpt(crate, distinct_values(crate.facts.cfgs.graph_of[errors[1]]))
    facts, subsets, errors = excerpt.crate.facts, read_subsets(excerpt.crate), excerpt.part_of(errors, LOAN, POINT)
    stands = in_local_scope(facts, subsets, errors, device=device)
    hangs_on_drop = np.zeros_like(stands)
    if (omitted := _omitted_drops(facts)).size:
        derefs = distinct(np.concatenate([facts.drop_of_var_derefs_origin, omitted], axis=1))
        cautious = replace(facts, drop_of_var_derefs_origin=derefs)
        hangs_on_drop[~stands] = in_local_scope(cautious, subsets, select(errors, ~stands), device=device)
    return Retrial(stands, hangs_on_drop)


def _omitted_drops(facts: RegionFacts) -> Words:
    """(variable, origin) for all origins of each variable that is dropped but has no drop-origin facts.

    rustc omits them for a variable whose origins all outlive a universal one, which NLL takes to be live everywhere.
    """
    count = int(facts.variable_starts[-1])
    is_silent = mask_of(facts.var_dropped_at[0], count) & ~mask_of(facts.drop_of_var_derefs_origin[0], count)
    return select(facts.use_of_var_derefs_origin, is_silent[facts.use_of_var_derefs_origin[0]])
