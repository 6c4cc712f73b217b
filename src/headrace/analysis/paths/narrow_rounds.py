"""Runs the rounds of summaries that have little to do, with no return to the host between them.

It finds what `summaries.py` would, each pair in the same round.
"""

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.relations import Lists

MOST_WORK = 1 << 16
"""A round's entries times their procedures' nodes. Past this, the gen/kill solver is quicker. It changes no result."""
_WAITING, _ROUNDS = range(2)


@hr.struct
class Bodies:
    """The procedures, whose chains are contracted to their heads. The first two are by procedure."""

    pair_starts: hr.In[hr.u32]
    work: hr.In[hr.u32]
    head_of: hr.In[hr.u32]
    is_open: hr.In[hr.u32]
    entries: hr.In[hr.u32]
    pair_entry: hr.In[hr.u32]
    pair_exit: hr.In[hr.u32]


@hr.struct
class Crossings:
    """The calls ordered by their entry, and the returns by their exit and site."""

    call_starts: hr.In[hr.u32]
    call_source: hr.In[hr.u32]
    call_site: hr.In[hr.u32]
    return_source: hr.In[hr.u32]
    return_target: hr.In[hr.u32]
    return_site: hr.In[hr.u32]
    is_late: hr.In[hr.u32]
    """For each site, or empty if none is."""
    procedure: hr.In[hr.u32]


@hr.struct
class _State:
    is_reached: hr.Out[hr.u32]
    queue: hr.Out[hr.u32]
    last_added: hr.Out[hr.u32]
    """For each head, the last summary edge from it, or `NONE`."""
    added: hr.Vector[hr.u32]
    """For each such edge: its target, and the one before it."""
    is_connected: hr.Out[hr.u32]
    found: hr.Vector[hr.u32]
    """Each newly connected pair, and its round."""
    waiting: hr.Out[hr.u32]
    listed_after: hr.Out[hr.u32]
    """For each procedure, the last round that made it wait."""
    counts: hr.Out[hr.u32]


@hr.func
def _reach(bodies: Bodies, state: _State, count: hr.u32, head: hr.u32) -> hr.u32:
    """Puts the head after the `count` that are in the queue, if it is open and new. Gives the new count."""
    if bodies.is_open[head] == 0 or state.is_reached[head] != 0:
        return count
    state.is_reached[head], state.queue[count] = 1, head
    return count + 1


@hr.func
def _search(bodies: Bodies, edges: Lists, state: _State, entry: hr.u32) -> hr.u32:
    """Marks and lists the heads that an entry reaches, and gives their number."""
    done, count = 0, _reach(bodies, state, 0, bodies.head_of[entry])
    while done < count:
        head = state.queue[done]
        done += 1
        for edge in range(edges.starts[head], edges.starts[head + 1]):
            count = _reach(bodies, state, count, edges.values[edge])
        added = state.last_added[head]
        while added != NONE:
            count = _reach(bodies, state, count, state.added[added])
            added = state.added[added + 1]
    return count


@hr.func
def _connect(bodies: Bodies, edges: Lists, state: _State, procedure: hr.u32, round_number: hr.u32) -> None:
    """Lists the procedure's pairs that are newly connected. They are ordered by entry, so each is searched once."""
    searched, count = NONE, 0
    for pair in range(bodies.pair_starts[procedure], bodies.pair_starts[procedure + 1]):
        if state.is_connected[pair] != 0:
            continue
        if bodies.pair_entry[pair] != searched:
            _forget(state, count)
            searched = bodies.pair_entry[pair]
            count = _search(bodies, edges, state, bodies.entries[searched])
        if state.is_reached[bodies.head_of[bodies.pair_exit[pair]]] != 0:
            state.is_connected[pair] = 1
            state.found.append(pair)
            state.found.append(round_number)
    _forget(state, count)


@hr.func
def _forget(state: _State, count: hr.u32) -> None:
    for position in range(count):
        state.is_reached[state.queue[position]] = 0


@hr.func
def _first_return(crossings: Crossings, exit_: hr.u32, site: hr.u32) -> hr.u32:
    low, high = 0, len(crossings.return_site)
    while low < high:
        middle = low + (high - low) // 2
        source = crossings.return_source[middle]
        if source < exit_ or (source == exit_ and crossings.return_site[middle] < site):
            low = middle + 1
        else:
            high = middle
    return low


@hr.func
def _summarise(bodies: Bodies, crossings: Crossings, state: _State, pair: hr.u32, round_number: hr.u32) -> None:
    """Adds the pair's summary edges, and makes their procedures wait."""
    entry, exit_ = bodies.entries[bodies.pair_entry[pair]], bodies.pair_exit[pair]
    for call in range(crossings.call_starts[entry], crossings.call_starts[entry + 1]):
        site, source = crossings.call_site[call], crossings.call_source[call]
        if len(crossings.is_late) != 0 and crossings.is_late[site] != 0:
            continue
        for back in range(_first_return(crossings, exit_, site), len(crossings.return_site)):
            if crossings.return_source[back] != exit_ or crossings.return_site[back] != site:
                break
            if not state.added.has_room(2):
                # The edge is only counted, which makes the host start afresh with more room.
                state.added.reserve(2)
                continue
            state.added.append(bodies.head_of[crossings.return_target[back]])
            state.added.append(state.last_added[bodies.head_of[source]])
            state.last_added[bodies.head_of[source]] = len(state.added) - 2
            if state.listed_after[crossings.procedure[source]] != round_number:
                state.listed_after[crossings.procedure[source]] = round_number
                state.waiting[state.counts[_WAITING]] = crossings.procedure[source]
                state.counts[_WAITING] += 1


@hr.kernel
def _run(bodies: Bodies, edges: Lists, crossings: Crossings, most_work: hr.u32, state: _State) -> None:
    """One invocation runs the rounds. The edges that a round finds serve only later ones."""
    while state.counts[_WAITING] != 0:
        work = hr.u64(0)
        for index in range(state.counts[_WAITING]):
            work += hr.u64(bodies.work[state.waiting[index]])
        if work > hr.u64(most_work):
            return
        first, round_number = len(state.found), state.counts[_ROUNDS] + 1
        for index in range(state.counts[_WAITING]):
            _connect(bodies, edges, state, state.waiting[index], round_number)
        state.counts[_WAITING], state.counts[_ROUNDS] = 0, round_number
        for index in range(first, len(state.found), 2):
            _summarise(bodies, crossings, state, state.found[index], round_number)


def run(
    bodies: Bodies, edges: Lists, crossings: Crossings, is_connected: Mask, waiting: Words
) -> tuple[Words, Words, int]:
    """The newly connected (pair, round) rows, the procedures that are left waiting, and the number of rounds."""
    heads, procedures = len(bodies.is_open), len(bodies.work)
    added = hr.Vector(hr.u32, 4 * len(crossings.call_site), "summary edges")
    found = hr.Vector(hr.u32, 2 * len(is_connected), "pairs of an entry and an exit")
    for _ in hr.retrying(added, found):
        listed, counts = np.resize(waiting, procedures), np.array([len(waiting), 0], np.uint32)
        search = np.zeros(heads, np.uint32), np.empty(heads, np.uint32), np.full(heads, NONE, np.uint32)
        state = _State(*search, added, is_connected.astype(np.uint32), found, listed, np.zeros_like(listed), counts)
        _run.launch(bodies, edges, crossings, MOST_WORK, state, threads=1, device="cpu")
    return found.numpy().reshape(-1, 2).T, np.sort(listed[: counts[_WAITING]]), int(counts[_ROUNDS])
