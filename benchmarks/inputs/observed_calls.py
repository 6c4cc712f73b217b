"""The indirect calls that a program really makes, recorded by running its bitcode, instrumented, on a workload."""

import json
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.indirect_calls import Call
from benchmarks.inputs.c_programs import CLANG, DRIVERS, LUA, SQLITE, Program, bitcode
from benchmarks.signatures import Listing, listing
from benchmarks.workspace import run_tool


def observed_calls(program: Program) -> list[Call]:
    """Kept in `observed.json` beside the bitcode. Delete that file to have them recorded again."""
    path = bitcode(program).with_name("observed.json")
    if not path.exists():
        with TemporaryDirectory() as scratch:
            calls = _record(program, Path(scratch))
        path.write_text(json.dumps([asdict(call) for call in calls], indent=1))
    return [Call(**call) for call in json.loads(path.read_text())]


def _record(program: Program, scratch: Path) -> list[Call]:
    code, executable = listing(bitcode(program)), scratch / program.name
    (scratch / "program.ll").write_text(code.text + _function_table(code))
    run_tool(CLANG, "-c", "-fsanitize-coverage=func,trace-pc,indirect-calls", "program.ll", folder=scratch)
    # At a fixed address, the sites that the run logs are those in the file.
    run_tool(CLANG, "-no-pie", "program.o", DRIVERS / "record_calls.c", "-lm", "-o", executable, folder=scratch)
    run_tool(executable, *_workload(program), folder=scratch)
    addresses, callees = zip(*map(str.split, (scratch / "calls.txt").read_text().splitlines()), strict=True)
    places = json.loads(run_tool("llvm-symbolizer-19", "--output-style=JSON", "--obj", executable, *addresses))
    calls = set()
    for place, callee in zip(places, callees, strict=True):
        frame = place["Symbol"][0]
        position = Path(frame["FileName"]).name, frame["Line"], frame["Column"]
        calls.add(Call(*position, code.source_name(frame["FunctionName"]), code.source_name(callee)))
    return sorted(calls)


def _function_table(code: Listing) -> str:
    functions = code.address_taken()
    names = "".join(f'@recorded.{name} = constant [{len(name) + 1} x i8] c"{name}\\00"\n' for name in functions)
    rows = "".join(f"[2 x ptr] [ptr @{name}, ptr @recorded.{name}], " for name in functions)
    return f"{names}@recorded_functions = constant [{len(functions) + 1} x [2 x ptr]] [{rows}[2 x ptr] zeroinitializer]"


def _workload(program: Program) -> list[str | Path]:
    """The program's arguments. Our drivers for cJSON and zlib hold their workloads."""
    if program is LUA:
        return [DRIVERS / "workload.lua"]
    if program is SQLITE:
        return ["workload.db", (DRIVERS / "workload.sql").read_text()]
    return []
