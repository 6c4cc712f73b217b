"""The Aho-Corasick automaton of the reversed patterns. Reading a text backward, it finds matches by their starts."""

import numpy as np

from headrace import lang as hr
from headrace.errors import LimitError
from headrace.ops.arrays import mask_of

MAX_TABLE_ENTRIES = 1 << 28

# The columns of a state's row. Its transitions come last: one for all bytes in no pattern, then one for each other.
MATCH_COUNT = 0
FIRST_MATCH = 1
_FIRST_TRANSITION = 2


@hr.struct
class Automaton:
    """A state is the position of its row in `table`, and the root is 0."""

    table: hr.In[hr.u32]
    columns: hr.In[hr.u32]
    """For each byte, the column of its transition."""
    next_match: hr.In[hr.u32]
    """Links the patterns that match in a state, by falling length and then falling index."""
    longest: hr.u32


@hr.kernel(workgroup_size=1)
def build_trie(
    data: hr.In[hr.u8],
    offsets: hr.In[hr.u32],
    columns: hr.In[hr.u32],
    width: hr.u32,
    table: hr.Out[hr.u32],
    next_match: hr.Out[hr.u32],
) -> None:
    """The only invocation, on `cpu`, inserts every pattern into a table of zeros."""
    newest = 0
    for pattern in range(len(next_match)):
        state = 0
        for position in reversed(range(offsets[pattern], offsets[pattern + 1])):
            transition = state + columns[data[position]]
            if table[transition] == 0:
                newest += width
                table[transition] = newest
            state = table[transition]
        next_match[pattern] = table[state + FIRST_MATCH]
        table[state + FIRST_MATCH] = pattern
        table[state + MATCH_COUNT] += 1


@hr.func
def _inherit_matches(table: hr.Out[hr.u32], next_match: hr.Out[hr.u32], state: hr.u32, fallback: hr.u32) -> None:
    if table[state + MATCH_COUNT] == 0:
        table[state + FIRST_MATCH] = table[fallback + FIRST_MATCH]
    else:
        last = table[state + FIRST_MATCH]
        for _ in range(1, table[state + MATCH_COUNT]):
            last = next_match[last]
        next_match[last] = table[fallback + FIRST_MATCH]
    table[state + MATCH_COUNT] += table[fallback + MATCH_COUNT]


@hr.kernel(workgroup_size=1)
def complete_trie(
    width: hr.u32, table: hr.Out[hr.u32], next_match: hr.Out[hr.u32], queue: hr.Out[hr.u32], fallbacks: hr.Out[hr.u32]
) -> None:
    """The only invocation, on `cpu`, gives each state the matches and the missing transitions of its fallback.

    The fallback is the state of the longest proper suffix. It is shallower, so breadth first it is complete by then.
    """
    visited, queued = 0, 1
    while visited < queued:
        state, fallback = queue[visited], fallbacks[visited]
        visited += 1
        _inherit_matches(table, next_match, state, fallback)
        for column in range(_FIRST_TRANSITION, width):
            inherited = table[fallback + column] if state != 0 else 0
            if table[state + column] == 0:
                table[state + column] = inherited
            else:
                queue[queued], fallbacks[queued] = table[state + column], inherited
                queued += 1


def build_automaton(device: hr.Device, joined_patterns: bytes, packed_offsets: bytes) -> Automaton:
    """Takes its arrays as bytes, which `Call.constant` can compare. No pattern may be empty."""
    data, offsets = np.frombuffer(joined_patterns, np.uint8), np.frombuffer(packed_offsets, np.uint32)
    is_used = mask_of(data, 256)
    columns = (_FIRST_TRANSITION + is_used * np.cumsum(is_used)).astype(np.uint32)
    most_states, width = data.size + 1, int(columns.max()) + 1
    if most_states * width > MAX_TABLE_ENTRIES:
        raise LimitError(
            f"`patterns` has {data.size:,} bytes of {is_used.sum()} values, which may need {most_states * width:,} "
            f"table entries, past the limit of {MAX_TABLE_ENTRIES:,}. Search for fewer at a time."
        )
    table, next_match = np.zeros(most_states * width, np.uint32), np.empty(offsets.size - 1, np.uint32)
    queue, fallbacks = np.zeros((2, most_states), np.uint32)
    build_trie.launch(data, offsets, columns, width, table, next_match, threads=1, device="cpu")
    complete_trie.launch(width, table, next_match, queue, fallbacks, threads=1, device="cpu")
    # Each state was queued once, and only the root is 0.
    arrays = table[: (np.count_nonzero(queue) + 1) * width], columns, next_match
    table_there, columns_there, next_match_there = (device.array(each, copy=False) for each in arrays)
    return Automaton(table_there, columns_there, next_match_there, int(np.diff(offsets).max(initial=0)))
