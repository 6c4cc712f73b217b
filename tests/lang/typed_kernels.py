"""Checked by `mypy --strict`, which also refuses an `ignore` that hides nothing."""

import numpy as np

import headrace as hr


@hr.struct
class Rows:
    words: hr.In[hr.u32]
    flags: hr.Out[hr.u8]
    scale: hr.f32


@hr.func
def weigh(rows: Rows, row: hr.u32) -> tuple[hr.f32, bool]:
    rows.flags[row] |= 1
    return hr.sqrt(hr.f32(hr.popcount(rows.words[row]))) * rows.scale, row < len(rows.words)


@hr.kernel(workgroup_size=32)
def total(rows: Rows, out: hr.Out[hr.u32]) -> None:
    tile = hr.workgroup_array(hr.u32, 32)
    weight, inside = weigh(rows, hr.global_id())
    tile[hr.local_id()] = hr.u32(weight) if inside else hr.bitcast(hr.u32, weight)
    hr.barrier()
    hr.atomic_add(out, hr.group_id(), min(tile[0], 9))


@hr.kernel
def mistakes(rows: Rows, out: hr.Out[hr.u32]) -> None:
    rows.words[0] = 1  # type: ignore[index]
    out[0] = rows.scale  # type: ignore[assignment]
    weigh(out, 0)  # type: ignore[arg-type]


def main() -> None:
    rows = Rows(np.zeros(32, np.uint32), np.zeros(32, bool), 0.5)
    total.launch(rows, hr.device("cpu").zeros(1), threads=32)
