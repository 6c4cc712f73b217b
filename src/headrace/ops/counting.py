"""A counting sort. Every analysis needs it, so it is apart from `csr`, which imports half of the op library."""

from headrace import lang as hr


@hr.kernel
def counting_sort(keys: hr.In[hr.u32], values: hr.In[hr.u32], starts: hr.Out[hr.u32], grouped: hr.Out[hr.u32]) -> None:
    """One invocation groups all rows, given `starts` at zero. With no values, each row's value is its number."""
    for row in range(len(keys)):
        starts[keys[row]] += 1
    total = 0
    for key in range(len(starts)):
        total += starts[key]
        starts[key] = total
    for row in reversed(range(len(keys))):
        slot = starts[keys[row]] - 1
        starts[keys[row]] = slot
        grouped[slot] = values[row] if len(values) != 0 else row
