"""The indirect calls that a program really makes, recorded by running its bitcode, instrumented, on a workload."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.indirect_calls import Call
from benchmarks.inputs.c_programs import Program
from benchmarks.inputs.recording import recorded, run_recorder
from benchmarks.listing import Listing
from benchmarks.workloads import Workload
from benchmarks.workspace import run_tool


def observed_calls(program: Program) -> list[Call]:
    return [Call(*call) for call in recorded(program, "calls.json", record_calls)]


def record_calls(code: Listing, libraries: Sequence[str], run: Workload) -> list[Call]:
    functions = list(code.address_taken())
    addresses = "".join(f"ptr @{name}, " for name in functions)
    text = f"{code.text}@recorded_functions = constant [{len(functions) + 1} x ptr] [{addresses}ptr null]"
    with TemporaryDirectory() as scratch:
        executable, hooks = Path(scratch) / "program", ["-fsanitize-coverage=func,trace-pc,indirect-calls"]
        pairs = run_recorder("record_calls.c", text, executable, run, compiling=hooks, linking=libraries)
        sites = (hex(site) for site, _ in pairs)
        places = json.loads(run_tool("llvm-symbolizer-19", "--output-style=JSON", "--obj", executable, *sites))
    calls = set()
    for place, (_, callee) in zip(places, pairs, strict=True):
        frame = place["Symbol"][0]
        position = Path(frame["FileName"]).name, frame["Line"], frame["Column"]
        calls.add(Call(*position, code.source_name(frame["FunctionName"]), code.source_name(functions[callee])))
    return sorted(calls)
