"""The call sites as a call graph shows them: once for all copies of a function, and with hidden functions folded."""

import numpy as np

from headrace.llvm.listing import Listing
from headrace.memory.calls import Calls
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import closure, distinct, distinct_values, group, join, number_rows, reachable
from headrace.ops.shared_lists import unite


class ShownSites:
    """The arrays have an element for each site that is shown. Functions go by `ids`, but `via` is as in `Code`."""

    def __init__(self, calls: Calls, listing: Listing, ids: Words) -> None:
        """A function whose id is `NONE` is hidden. Calls of intrinsics are left out."""
        original, starts = listing.provenance.original, listing.code.functions.body_starts
        self._ids, self._is_hidden = ids, (ids == NONE) & (listing.function_ids != NONE)
        self._calls, is_shown = calls, ids[calls.caller] != NONE
        self._is_target = (ids != NONE) & (
            listing.code.functions.is_defined | listing.code.functions.is_library | calls.is_unknown
        )
        in_view = calls.targets.mapped(ids)
        hidden = calls.targets.mapped(np.where(self._is_hidden, np.arange(len(ids), dtype=np.uint32), np.uint32(NONE)))
        direct, (site, callee) = where(is_shown & (in_view.counts > 0)), hidden.pairs(where(is_shown))
        reached, folded = self._through_hidden(callee)
        empty = where(is_shown & (calls.targets.counts == 0))
        self.entries = distinct_values(ids[self._through_hidden(calls.entry_points)[0]])

        # Most callbacks are made by a function that the site calls, which is then hidden too.
        through = np.where(calls.via[site[folded]] == NONE, callee[folded], calls.via[site[folded]])
        sites = np.concatenate([direct, site[folded], empty])
        via = lookup(original, np.concatenate([calls.via[direct], through, calls.via[empty]]), NONE)
        caller, row = calls.caller[sites], calls.row[sites]
        place = np.where(row == NONE, row, row - starts[caller])
        # The added 1 wraps `NONE` around to 0, which puts a call ahead of its callbacks.
        shown, (self.caller, _, via) = number_rows(np.stack([ids[caller], place, via + np.uint32(1)]))
        self.via, self.first = via - np.uint32(1), np.empty(len(via), np.uint32)
        self.first[shown] = sites
        """One of the sites of `calls` that it stands for."""
        lists = np.stack([shown[: len(direct)], in_view.which[direct]])
        singles = np.stack([shown[len(direct) :][: len(reached)], ids[reached]])
        self.callees = unite(len(via), lists, in_view.lists, singles)
        self._shown, self._sites = shown, sites

    def having(self, is_so: Mask) -> Mask:
        """Whether any of the sites of `calls` that each stands for is so."""
        return mask_of(self._shown[is_so[self._sites]], len(self.via))

    def _through_hidden(self, functions: Words) -> tuple[Words, Words]:
        """The shown functions that each is, or calls by way of hidden ones alone, and its index."""
        site, callee = self._calls.targets.pairs(where(self._is_hidden[self._calls.caller]))
        count, caller = len(self._ids), self._calls.caller[site]
        is_useful = reachable(group(count, callee, caller), where(self._is_target))[callee]
        which, (starts,) = number_rows(functions[None])
        reached, index = join(closure(group(count, *distinct(np.stack([caller, callee])[:, is_useful])), starts), which)
        return reached[self._ids[reached] != NONE], index[self._ids[reached] != NONE]
