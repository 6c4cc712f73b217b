"""The steps of lowering, in their order."""

from dataclasses import replace

from headrace.ir import walk
from headrace.ir.additions import Additions
from headrace.ir.lowering.axes import lower_array_axes, lower_launch_axes, workgroup_shape
from headrace.ir.lowering.local_arrays import hoist_local_arrays
from headrace.ir.lowering.reports import lower_reports
from headrace.ir.nodes import Program
from headrace.ir.validation.shapes import Shapes


def lower(program: Program, *, checks_bounds: bool) -> tuple[Program, Additions]:
    callees_first = walk.callees_first(program)
    program = replace(program, functions=tuple(callees_first[:-1]))
    shapes = Shapes(callees_first)
    shape = workgroup_shape(program, shapes.launch_rank(program))
    program, reports = lower_reports(program, checks_bounds=checks_bounds)
    program, arrays = lower_array_axes(program, shapes)
    if any(each.axis is not None for each in shapes.ids) or len(shape) > 1:
        program = lower_launch_axes(program, shape, runs_whole_workgroups=walk.has_meeting(program))
    return hoist_local_arrays(program), Additions(shape, arrays, reports)
