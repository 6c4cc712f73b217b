import headrace as hr


@hr.kernel
def shift(values: hr.In[hr.u32], amount: hr.u32, out: hr.Out[hr.u32]) -> None:
    out[hr.global_id()] = values[hr.global_id()] + amount
