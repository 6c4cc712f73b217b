"""Call edges as bitsets."""

from headrace import lang as hr
from headrace.analysis.soundness import Bound, declares
from headrace.errors import InputError
from headrace.ops.arrays import whole_number
from headrace.ops.bitset import checked_bitset
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values


@hr.kernel(workgroup_size=256)
def _merge(direct: hr.In[hr.u32], indirect: hr.In[hr.u32], points_to: hr.In[hr.u32], out: hr.Out[hr.u32]) -> None:
    """One invocation takes one word."""
    word = hr.global_id()
    out[word] = direct[word] | (indirect[word] & points_to[word])


@declares(Bound.EXACT, "the direct edges, and the indirect ones that `points_to` has")
def merge_call_edges(
    direct: Input,
    indirect: Input,
    points_to: Input,
    node_count: int,
    *,
    out: Values | None = None,
    device: hr.DeviceLike = None,
) -> Values:
    """Exactly `direct | (indirect & points_to)`, over bitsets of `node_count` bits. `out` may be one of the inputs."""
    node_count = whole_number(node_count, "`node_count`")
    call = Call(device, direct, indirect, points_to, out=out)
    given = {"`direct`": direct, "`indirect`": indirect, "`points_to`": points_to}
    inputs = [checked_bitset(call, words, node_count, role) for role, words in given.items()]
    merged = call.output(inputs[0].size, inputs[0].dtype, out, in_place=True)
    if out is not None and tuple(out.shape) != merged.shape:
        raise InputError(f"`out` has {len(out)} words, but {node_count} nodes take {merged.size}. Give that many.")
    call.launch(_merge, *inputs, merged, threads=merged.size, in_place=True)
    return call.result(merged)
