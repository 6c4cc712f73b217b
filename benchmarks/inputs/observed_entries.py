"""Every call that a run of a project makes, recorded from a build by its own build system with profiling hooks."""

import json
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.inputs.c_programs import CLANG, DRIVERS
from benchmarks.inputs.projects import Project
from benchmarks.inputs.recording import clear_pairs, read_pairs, table_flags
from benchmarks.workloads import project_workload
from benchmarks.workspace import cached, run_tool

_C_FLAGS = ("-O0", "-g", "-pg", "-fno-omit-frame-pointer")
_RUST_FLAGS = (
    *("-Zinstrument-mcount", "-Cforce-frame-pointers=yes", "-Crelocation-model=static"),
    # Build scripts must not find unstable features, or they would configure another program.
    "-Zallow-features=",
    # Each instance of a generic function then has a hook, and a name that holds its arguments.
    *("-Zshare-generics=no", "-Csymbol-mangling-version=v0"),
    # Headrace leaves out the standard library's checks of unsafe preconditions, as a release build does.
    "-Zub-checks=no",
)


class Frame(NamedTuple):
    symbol: str
    file: str
    """Without its folder."""
    line: int
    column: int

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Entry(NamedTuple):
    site: tuple[Frame, ...]
    """The innermost of the inlined functions comes first. A shared library's call has no frame."""
    callee: str


def observed_entries(project: Project) -> list[Entry]:
    folder = cached(f"projects/entries/{project.name}", partial(_record, project))
    entries = json.loads((folder / "entries.json").read_text())
    return [Entry(tuple(Frame(*frame) for frame in site), callee) for site, callee in entries]


def _record(project: Project, folder: Path) -> None:
    # The executable holds the table's path, so this folder cannot be filled under another name and then moved.
    build = cached(f"projects/hooked/{project.name}", lambda folder: None)
    recorder, table = build / "recorder.o", build / "pairs"
    clear_pairs(table)
    flags = "-c", "-O2", "-fno-omit-frame-pointer", *table_flags(table)
    run_tool(CLANG, *flags, DRIVERS / "record_entries.c", "-o", recorder)
    executable = (_build_rust if project.is_rust else _build_cxx)(project, build, recorder)
    print(f"recording the calls of {project.name}", file=sys.stderr)
    clear_pairs(table)
    with TemporaryDirectory() as scratch:
        project_workload(project)(executable, Path(scratch))
    pairs = read_pairs(table)
    frames = _symbolize(executable, sorted({address for pair in pairs for address in pair if address}))
    entries = {Entry(frames.get(site, ()), frames[callee][-1].symbol) for site, callee in pairs}
    (folder / "entries.json").write_text(json.dumps(sorted(entries)))


def _build_cxx(project: Project, build: Path, recorder: Path) -> Path:
    # CMake links with the compiler's flags too, and -pg would then start the C library's own profiler.
    hooks = [flag for flag in _C_FLAGS if flag != "-pg"]
    return project.make(build, [*hooks, "-Xclang", "-pg"], ["-no-pie", str(recorder)])


def _build_rust(project: Project, build: Path, recorder: Path) -> Path:
    variables = {
        "RUSTC_BOOTSTRAP": "1",
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join([*_RUST_FLAGS, f"-Clink-arg={recorder}"]),
        "CARGO_INCREMENTAL": "0",
        "CARGO_PROFILE_DEV_OPT_LEVEL": "0",
        "CARGO_PROFILE_DEV_DEBUG": "1",
        "CC": CLANG,
        "CFLAGS": " ".join(_C_FLAGS),
    }
    # With a target named, build scripts and macros get no hooks.
    host = run_tool("rustc", "--print=host-tuple").strip()
    options = f"--target={host}", f"--target-dir={build}", f"--bin={project.executable}"
    run_tool("cargo", "build", *options, folder=project.sources(), variables=variables)
    return build / host / "debug" / project.executable


def _symbolize(executable: Path, addresses: list[int]) -> dict[int, tuple[Frame, ...]]:
    (listed := executable.with_suffix(".addresses")).write_text("\n".join(map(hex, addresses)))
    places = run_tool("llvm-symbolizer-19", "--output-style=JSON", "--no-demangle", "--obj", executable, f"@{listed}")
    return {
        address: tuple(
            Frame(each["FunctionName"], Path(each["FileName"]).name, each["Line"], each["Column"])
            for each in place["Symbol"]
        )
        for address, place in zip(addresses, json.loads(places), strict=True)
    }
