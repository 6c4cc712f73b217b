"""The call sites as a call graph shows them: once for all copies of a function, and with hidden functions folded."""

import numpy as np

from headrace.llvm.listing import Listing
from headrace.memory.calls import Calls
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import closure, distinct, distinct_values, group, join, number_rows, reachable


class ShownSites:
    """The arrays have an element for each site that is shown. Functions go by `ids`, but `via` is as in `Code`."""

    def __init__(self, calls: Calls, listing: Listing, ids: Words) -> None:
        """A function whose id is `NONE` is hidden. Calls of intrinsics are left out."""
        original, starts, (site, callee) = listing.provenance.original, listing.code.functions.body_starts, calls.edges
        self._ids, self._is_hidden = ids, (ids == NONE) & (listing.function_ids != NONE)
        self._calls, is_shown = calls, ids[calls.caller] != NONE
        self._is_target = (ids != NONE) & (
            listing.code.functions.is_defined | listing.code.functions.is_library | calls.is_unknown
        )
        direct, folded = where(is_shown[site] & (ids[callee] != NONE)), where(is_shown[site] & self._is_hidden[callee])
        reached, which = self._through_hidden(callee[folded])
        folded, empty = folded[which], where(is_shown & (calls.callees.counts == 0))
        self.entries = distinct_values(ids[self._through_hidden(calls.entry_points)[0]])

        # Most callbacks are made by a function that the site calls, which is then hidden too.
        through = np.where(calls.via[site[folded]] == NONE, callee[folded], calls.via[site[folded]])
        sites = np.concatenate([site[direct], site[folded], empty])
        via = lookup(original, np.concatenate([calls.via[site[direct]], through, calls.via[empty]]), NONE)
        caller, row = calls.caller[sites], calls.row[sites]
        place = np.where(row == NONE, row, row - starts[caller])
        # The added 1 wraps `NONE` around to 0, which puts a call ahead of its callbacks.
        shown, (self.caller, _, via) = number_rows(np.stack([ids[caller], place, via + np.uint32(1)]))
        self.via, self.first = via - np.uint32(1), np.empty(len(via), np.uint32)
        self.first[shown] = sites
        """One of the sites of `calls` that it stands for."""
        targets = ids[np.append(callee[direct], reached)]
        self.callees = group(len(via), *distinct(np.stack([shown[: len(targets)], targets])))
        self._shown, self._sites = shown, sites

    def having(self, is_so: Mask) -> Mask:
        """Whether any of the sites of `calls` that each stands for is so."""
        return mask_of(self._shown[is_so[self._sites]], len(self.via))

    def _through_hidden(self, functions: Words) -> tuple[Words, Words]:
        """The shown functions that each is, or calls by way of hidden ones alone, and its index."""
        count, (site, callee) = len(self._ids), self._calls.edges
        caller = self._calls.caller[site]
        caller, callee = caller[self._is_hidden[caller]], callee[self._is_hidden[caller]]
        is_useful = reachable(group(count, callee, caller), where(self._is_target))[callee]
        which, (starts,) = number_rows(functions[None])
        reached, index = join(closure(group(count, *distinct(np.stack([caller, callee])[:, is_useful])), starts), which)
        return reached[self._ids[reached] != NONE], index[self._ids[reached] != NONE]
