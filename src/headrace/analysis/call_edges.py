"""Call edges as bitsets."""

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.lang.kernels import launch
from headrace.ops.arrays import Words, indices, whole_number


@hr.kernel(workgroup_size=256)
def _merge(direct: hr.In[hr.u32], indirect: hr.In[hr.u32], points_to: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
    """One invocation takes one word."""
    word = hr.global_id()
    out[word] = direct[word] | (indirect[word] & points_to[word])


@hr.kernel
def _last_word(words: hr.In[hr.u32], last: hr.Out[hr.u32]) -> None:
    """One invocation fetches it, so that the rest stays on the device."""
    last[0] = words[len(words) - 1]


def merge_call_edges(
    direct: ArrayLike | hr.Array,
    indirect: ArrayLike | hr.Array,
    points_to: ArrayLike | hr.Array,
    node_count: int,
    *,
    out: Words | hr.Array | None = None,
    device: hr.DeviceLike = None,
) -> Words | hr.Array:
    """Exactly `direct | (indirect & points_to)`, over bitsets of `node_count` bits. `out` may be one of the inputs."""
    node_count = whole_number(node_count, "`node_count`")
    target = device_for(device, (direct, indirect, points_to, out))
    given = {"`direct`": direct, "`indirect`": indirect, "`points_to`": points_to}
    inputs = [_bitset(words, node_count, role, target) for role, words in given.items()]
    count = len(inputs[0])
    if out is None:
        out = target.empty(count) if any(isinstance(each, hr.Array) for each in inputs) else np.empty(count, np.uint32)
    _check_length(out, node_count, "`out`")
    launch(_merge, (*inputs, out), {}, count, target, in_place=True)
    return out


def _check_length(words: object, node_count: int, role: str) -> None:
    count = -(-node_count // 32)
    if not isinstance(words, hr.Array | np.ndarray) or words.dtype != np.uint32 or words.shape != (count,):
        found = f"{words.dtype} in the shape {words.shape}" if isinstance(words, hr.Array | np.ndarray) else "no array"
        raise InputError(
            f"{role} is {found}, but {node_count} nodes take {count} word(s). Give that many uint32 words."
        )


def _bitset(given: object, node_count: int, role: str, device: hr.Device) -> Words | hr.Array:
    is_words = isinstance(given, np.ndarray) and given.dtype == np.uint32
    words = (
        given
        if isinstance(given, hr.Array) or (is_words and isinstance(given, np.ndarray))
        else indices(given, 1 << 32, role)
    )
    _check_length(words, node_count, role)
    if used := node_count % 32:
        last = np.empty(1, np.uint32)
        if isinstance(words, hr.Array):
            _last_word.launch(words, last, threads=1, device=device)
        else:
            last = words[-1:]
        if tail := int(last[0]) >> used:
            bit = node_count + (tail & -tail).bit_length() - 1
            raise InputError(f"{role} has bit {bit} set, but there are only {node_count} nodes. Clear the tail bits.")
    return words
