"""Judges NLL's loan errors again by the location-sensitive rules, in the bodies that have any."""

from dataclasses import replace

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import LoanAt, Outlives, RegionFacts, Subsets, VariableOrigins
from headrace.analysis.borrows.localized import in_local_scope
from headrace.ops.arrays import Mask
from headrace.ops.relations import distinct_values, holds
from headrace.ops.tables import concatenated, distinct_rows, rows_at
from headrace.rust.facts.crate import Crate, Excerpt
from headrace.rust.facts.loader import read_subsets


def judge_again(crate: Crate, errors: LoanAt, device: hr.Device) -> tuple[Mask, Mask]:
    """For errors that are grouped by body: whether each stands, and whether it would if a destructor used the loan.

    One that is neither is rejected by NLL alone.
    """
    excerpt = Excerpt(crate, distinct_values(crate.facts.cfgs.graph_of[errors.point]))
    facts, errors = excerpt.crate.facts, excerpt.part_of(errors)
    subsets, everywhere = _subsets(excerpt.crate)
    stands = in_local_scope(facts, subsets, everywhere, errors, device=device)
    depends_on_drop = np.zeros_like(stands)
    if len((omitted := _omitted_drops(facts)).origin):
        derefs = distinct_rows(concatenated([facts.drop_of_var_derefs_origin, omitted]))
        cautious = replace(facts, drop_of_var_derefs_origin=derefs)
        accepted = rows_at(errors, ~stands)
        depends_on_drop[~stands] = in_local_scope(cautious, subsets, everywhere, accepted, device=device)
    return stands, depends_on_drop


def _subsets(crate: Crate) -> tuple[Subsets, Outlives]:
    """Those that hold from a point on, and those that hold everywhere.

    rustc puts no other subset at `Start(bb0[0])`, and facts that are derived from MIR give these only there.
    """
    at_entry, subsets = crate.outlives_at_entry, read_subsets(crate)
    by_rustc = crate.spelled_by_rustc[crate.facts.outlives_graphs.graph_of[at_entry.longer]]
    everywhere = distinct_rows(rows_at(at_entry, by_rustc))
    return rows_at(subsets, ~holds(everywhere, subsets.longer, subsets.shorter)), everywhere


def _omitted_drops(facts: RegionFacts) -> VariableOrigins:
    """All origins of each variable that is dropped but has no drop-origin facts.

    rustc omits them for a variable whose origins all outlive a universal one, which NLL takes to be live everywhere.
    """
    has_drop_origins = facts.variable_mask(facts.drop_of_var_derefs_origin.variable)
    is_omitted = facts.variable_mask(facts.var_dropped_at.variable) & ~has_drop_origins
    return rows_at(facts.use_of_var_derefs_origin, is_omitted[facts.use_of_var_derefs_origin.variable])
