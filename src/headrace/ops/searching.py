"""`bytes.search`. Each chunk of the text counts its matches, a scan places them, and each chunk then lists them."""

from collections.abc import Iterable, Sequence

import numpy as np

from headrace import lang as hr
from headrace.errors import InputError, LimitError
from headrace.ir.types import MAX_ELEMENTS, Scalar
from headrace.ops.arrays import where
from headrace.ops.automaton import FIRST_MATCH, MATCH_COUNT, Automaton, build_automaton, build_trie, complete_trie
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values
from headrace.ops.declaration import array_op
from headrace.ops.primitive.arithmetic import saturating_add
from headrace.ops.samples import Draw
from headrace.ops.scan import SCAN_KERNELS, exclusive_scan
from headrace.ops.strings import Bytes, joined

_LEAST_CHUNK_BYTES = 128


@hr.func
def _step(automaton: Automaton, state: hr.u32, byte: hr.u32) -> hr.u32:
    return automaton.table[state + automaton.columns[byte]]


@hr.func
def _enter(text: hr.In[hr.u8], automaton: Automaton, start: hr.u32, chunk_bytes: hr.u32) -> tuple[hr.u32, hr.u32]:
    """Where a chunk ends, and the state after reading back to there from as far on as a match in it can reach."""
    end, state = min(start + chunk_bytes, len(text)), 0
    for position in reversed(range(end, min(end + automaton.longest, len(text)))):
        state = _step(automaton, state, text[position])
    return end, state


@hr.kernel(workgroup_size=64)
def _count_matches(
    text: hr.In[hr.u8], automaton: Automaton, chunk_bytes: hr.u32, counts: hr.Out[hr.u32], totals: hr.Out[hr.u32]
) -> None:
    """One invocation counts the matches that start in one chunk. `totals[0]` may wrap; `totals[1]` saturates."""
    start, count = hr.global_id() * chunk_bytes, 0
    end, state = _enter(text, automaton, start, chunk_bytes)
    for position in reversed(range(start, end)):
        state = _step(automaton, state, text[position])
        count = saturating_add(count, automaton.table[state + MATCH_COUNT])
    counts[hr.global_id()] = count
    if count > 0:
        hr.atomic_max(totals, 1, saturating_add(hr.atomic_add(totals, 0, count), count))


@hr.kernel(workgroup_size=64)
def _list_matches(
    text: hr.In[hr.u8],
    automaton: Automaton,
    chunk_bytes: hr.u32,
    first_slots: hr.In[hr.u32],
    starts: hr.Out[hr.u32],
    indices: hr.Out[hr.u32],
) -> None:
    """One invocation writes the matches that start in one chunk, from the last to the first."""
    chunk = hr.global_id()
    slot = first_slots[chunk + 1]
    if slot == first_slots[chunk]:
        return
    position, state = _enter(text, automaton, chunk * chunk_bytes, chunk_bytes)
    while slot > first_slots[chunk]:
        position -= 1
        state = _step(automaton, state, text[position])
        pattern = automaton.table[state + FIRST_MATCH]
        for _ in range(automaton.table[state + MATCH_COUNT]):
            slot -= 1
            starts[slot], indices[slot] = position, pattern
            pattern = automaton.next_match[pattern]


def _plain_search(text: Iterable[int], patterns: Sequence[bytes]) -> Values:
    data = bytes(text)
    by_length = sorted(enumerate(patterns), key=lambda each: len(each[1]))
    found = [(start, index) for start in range(len(data)) for index, each in by_length if data.startswith(each, start)]
    return np.array(found, np.uint32).reshape(-1, 2).T


def _sample(draw: Draw) -> Sequence[object]:
    """So few letters that matches overlap and patterns repeat."""
    patterns = [draw.rng.integers(0, 2, length, np.uint8).tobytes() for length in draw.rng.integers(1, 7, 12)]
    return [draw.rng.choice(np.array([0, 0, 1, 1, 255], np.uint8), draw.size), patterns]


@array_op(
    "bytes.search",
    "(text: u8[], patterns: bytes[]) -> (starts: u32[], indices: u32[])",
    reference=_plain_search,
    kernels=[build_trie, complete_trie, _count_matches, *SCAN_KERNELS, _list_matches],
    limits="No empty pattern. Under 2^31 matches. Patterns of `n` bytes in all, of `v` distinct values, "
    "need `(n + 1) * (v + 3) <= 2^28`, and an automaton of up to that many words must fit the device.",
    sample=_sample,
)
def search(
    text: Input, patterns: Iterable[Bytes], *, out: tuple[Values, Values] | None = None, device: hr.DeviceLike = None
) -> tuple[Values, Values]:
    """The start offset and the pattern's index of every match, overlapping ones and repeated patterns included.

    Matches ascend by start, then length, then index. `patterns` is a list of bytes; the Aho-Corasick automaton of the
    latest list is kept for the next call. `out` is a tuple of two arrays, which may be longer than needed.
    """
    call = Call(device, text, out=out)
    outs, text = call.pair(out), call.input(text, "`text`", [Scalar.U8])
    data, offsets = joined(patterns, "`patterns`")
    if (empty := where(np.diff(offsets) == 0)).size:
        raise InputError(f"`patterns`, row {empty[0]}: an empty pattern would match everywhere. Remove it.")
    automaton = call.constant(build_automaton, data, offsets.tobytes())

    # Each chunk reads one pattern's length past its end, which this keeps to a quarter of its work.
    chunk_bytes = max(_LEAST_CHUNK_BYTES, 4 * automaton.longest)
    chunk_count = -(-text.size // chunk_bytes)
    counts, first_slots, totals = call.scratch(chunk_count), call.scratch(chunk_count + 1), call.scratch(2, fill=0)
    call.launch(_count_matches, text, automaton, chunk_bytes, counts, totals, threads=chunk_count)
    if (total := int(call.read(totals, 2)[1])) >= MAX_ELEMENTS:
        raise LimitError(f"The matches are past the limit of {MAX_ELEMENTS - 1:,}. Search the text in parts.")
    starts, indices = (call.output(total, np.uint32, each) for each in outs)
    exclusive_scan(call, counts, first_slots)
    call.launch(_list_matches, text, automaton, chunk_bytes, first_slots, starts, indices, threads=chunk_count)
    return call.result(starts), call.result(indices)
