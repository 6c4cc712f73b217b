"""An opaque or associated type holds no borrow that its outlives bound rules out.

The facts list every origin in a variable's type, and no bounds. rustc's MIR dump says where each origin is live, and
one that a bound hides is not live where its variable is used.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from headrace.analysis.borrows.facts import VariableAt, VariableOrigins
from headrace.ops.arrays import Mask, Words, mask_of, owners, where
from headrace.ops.relations import closure, group, join
from headrace.ops.tables import rows_at
from headrace.rust.facts.crate import Crate
from headrace.rust.mir.liveness import Liveness


def without_hidden_origins(crate: Crate, liveness: Mapping[str, Liveness]) -> Crate:
    """The crate itself if no origin of these bodies is hidden. A dump that does not fit its facts is not used."""
    facts = crate.facts
    sizes = np.diff(facts.point_starts).tolist()
    live = {
        body: liveness[name]
        for body, name in enumerate(crate.body_names)
        if name in liveness and crate.spelled_by_rustc[body] and 2 * liveness[name].statement_count == sizes[body]
    }
    body_of = facts.outlives_graphs.graph_of
    is_known = mask_of(np.array(list(live), np.uint32), len(sizes))[body_of]
    # rustc does not trace a variable whose origins all outlive a universal one, so the dump says nothing of those.
    outlived_by = group(len(body_of), facts.outlives.shorter, facts.outlives.longer)
    is_known &= ~facts.origin_mask(closure(outlived_by, where(facts.is_universal & is_known)).values)

    def ask(question: Callable[[Liveness, int, int, int], bool], origins: Words, at: Words) -> Mask:
        columns = body_of[origins], crate.origin_number[origins], crate.point_block[at], crate.point_statement[at]
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return np.array([question(live[body], *place) for body, *place in rows], np.bool_)

    def is_hidden(derefs: VariableOrigins, uses: VariableAt) -> Mask:
        # hidden(V, O) :- derefs(V, O), use(V, _), !(use(V, P), live(O, P)), !(use(V, P), lost(O, P)).
        asked, count = where(is_known[derefs.origin]), len(derefs.origin)
        points, rows = join(group(int(facts.variable_starts[-1]), *uses), derefs.variable[asked], asked)
        is_shown = mask_of(rows[ask(Liveness.is_live, derefs.origin[rows], points)], count)
        points, rows = points[~is_shown[rows]], rows[~is_shown[rows]]
        # A damaged dump must not hide an error. It says where an origin is live twice, so the one checks the other.
        # lost(O, P) :- value(O, P), !(outlives*(O, O2), live(O2, P)).
        doubts = where(ask(Liveness.is_in_value, derefs.origin[rows], points))
        outlived = closure(group(len(body_of), *facts.outlives), derefs.origin[rows[doubts]])
        doubt = owners(outlived.starts)
        is_explained = mask_of(doubt[ask(Liveness.is_live, outlived.values, points[doubts[doubt]])], len(doubts))
        return mask_of(rows, count) & ~mask_of(rows[doubts[~is_explained]], count)

    in_use = is_hidden(facts.use_of_var_derefs_origin, facts.var_used_at)
    in_drop = is_hidden(facts.drop_of_var_derefs_origin, facts.var_dropped_at)
    if not in_use.any() and not in_drop.any():
        return crate
    corrected = replace(
        facts,
        use_of_var_derefs_origin=rows_at(facts.use_of_var_derefs_origin, ~in_use),
        drop_of_var_derefs_origin=rows_at(facts.drop_of_var_derefs_origin, ~in_drop),
    )
    return replace(crate, facts=corrected)
