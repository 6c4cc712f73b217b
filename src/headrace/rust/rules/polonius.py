"""Judges NLL's loan errors again by the location-sensitive rules, in the bodies that have any."""

from dataclasses import replace

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import LoanAt, RegionFacts, VariableOrigins
from headrace.analysis.borrows.localized import in_local_scope
from headrace.ops.arrays import Mask
from headrace.ops.relations import distinct_values
from headrace.ops.tables import concatenated, distinct_rows, rows_at
from headrace.rust.facts.crate import Crate, Excerpt
from headrace.rust.facts.loader import read_subsets


def judge_again(crate: Crate, errors: LoanAt, device: hr.Device) -> tuple[Mask, Mask]:
    """For errors that are grouped by body: whether each stands, and whether it would if a destructor used the loan.

    One that is neither is rejected by NLL alone.
    """
    excerpt = Excerpt(crate, distinct_values(crate.facts.cfgs.graph_of[errors.point]))
    facts, subsets, errors = excerpt.crate.facts, read_subsets(excerpt.crate), excerpt.part_of(errors)
    stands = in_local_scope(facts, subsets, errors, device=device)
    depends_on_drop = np.zeros_like(stands)
    if len((omitted := _omitted_drops(facts)).origin):
        derefs = distinct_rows(concatenated([facts.drop_of_var_derefs_origin, omitted]))
        cautious = replace(facts, drop_of_var_derefs_origin=derefs)
        depends_on_drop[~stands] = in_local_scope(cautious, subsets, rows_at(errors, ~stands), device=device)
    return stands, depends_on_drop


def _omitted_drops(facts: RegionFacts) -> VariableOrigins:
    """All origins of each variable that is dropped but has no drop-origin facts.

    rustc omits them for a variable whose origins all outlive a universal one, which NLL takes to be live everywhere.
    """
    has_drop_origins = facts.variable_mask(facts.drop_of_var_derefs_origin.variable)
    is_omitted = facts.variable_mask(facts.var_dropped_at.variable) & ~has_drop_origins
    return rows_at(facts.use_of_var_derefs_origin, is_omitted[facts.use_of_var_derefs_origin.variable])
