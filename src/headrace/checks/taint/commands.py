"""The arguments of Rust's `Command`, which are a command themselves only if the program is a shell or the like."""

import re

import numpy as np

from headrace.checks.taint.binding import Binding
from headrace.memory.dependence.regions import Regions
from headrace.memory.effects import Move, argument
from headrace.ops.arrays import NONE, mask_of
from headrace.ops.relations import group, join

_RUNS_ARGUMENTS = re.compile(
    r"(.*[/\\])?((a|ba|c|da|fi|k|tc|z)?sh|busybox|cmd|powershell|pwsh|env|sudo|doas|su|ssh|xargs|nohup|timeout|"
    r"python[\d.]*|perl|ruby|node|php|lua|g?awk|osascript)(\.exe)?",
    re.IGNORECASE,
)


def without_plain_arguments(regions: Regions, sink: Binding) -> Binding:
    """Leaves out the calls whose program is surely one of some constants, none of which runs its arguments."""
    if not sink.entry.is_built_in or not sink.entry.functions[0].endswith("Command::arg"):
        return sink
    code, known = regions.uses.code, regions.lowered.externals.pointers[argument(0).then(Move.CONTENTS)].rows
    is_direct = known.row != NONE
    nodes, call = join(group(len(code.values), known.row[is_direct], known.node[is_direct]), sink.rows)
    objects, which = regions.objects(regions.set_of(nodes))
    texts = map(code.string, regions.lowered.object_row[objects].tolist())
    is_harmless = np.array([each is not None and not _RUNS_ARGUMENTS.fullmatch(each) for each in texts], np.bool_)
    is_kept = ~mask_of(call[which], len(sink.rows)) | mask_of(call[which[~is_harmless]], len(sink.rows))
    return sink.only(is_kept)
