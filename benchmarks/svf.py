"""SVF's Andersen analysis, run as a whole process."""

import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.indirect_calls import Resolution, Site
from benchmarks.inputs.c_programs import Program, bitcode
from benchmarks.listing import listing
from benchmarks.timing import measure
from benchmarks.workspace import cached, run_tool

PYSVF_VERSION = "1.0.0.50"
# Without -ff-eq-base SVF misses calls in Lua. Numbering objects densely was the quickest of its settings there.
OPTIONS = ("-ander", "-ff-eq-base=true", "-node-alloc-strat=dense", "-stat=false")
_POSITION = re.compile(r'"ln": (\d+), "cl": (\d+), "fl": "([^"]*)"')


@cache
def run_svf(program: Program) -> Resolution:
    """Measured once in a process, as SQLite takes minutes; every section compares with the same run."""
    print(f"running SVF on {program.name}", file=sys.stderr)
    return resolve_calls(bitcode(program), listing(bitcode(program)).source_name)


def resolve_calls(original: Path, name_of: Callable[[str], str]) -> Resolution:
    command = _wpa_command()
    with TemporaryDirectory() as scratch:
        # Promoting locals halves SVF's time on Lua, and is left off its clock.
        promoted = Path(scratch) / "promoted.bc"
        run_tool("opt-19", "-passes=mem2reg", original, "-o", promoted)
        process = measure(*command, *OPTIONS, "-print-fp", promoted)
    sites = []
    for report in process.output.split("\nCallSite: ")[1:]:
        line, column, file = _POSITION.findall(report)[0]
        targets = map(name_of, re.findall(r"^\t([\w.]+)$", report, re.M))
        sites.append(Site(Path(file).name, int(line), int(column), tuple(targets)))
    return Resolution(sites, process.seconds, process.peak_megabytes)


def _wpa_command() -> tuple[str | Path, ...]:
    """pysvf's `wpa` needs glibc 2.38, newer than Debian 12's, so it starts through the loader of a sysroot."""
    svf = cached(f"svf/pysvf-{PYSVF_VERSION}", _install_pysvf) / "pysvf" / "SVF"
    runtime = cached("svf/runtime", _install_runtime) / "conda"
    glibc, build = runtime / "x86_64-conda-linux-gnu" / "sysroot" / "lib64", svf / "Release-build"
    libraries = ":".join(map(str, (glibc, runtime / "lib", build / "lib", svf / "z3.obj" / "bin")))
    loader = (glibc / "ld-linux-x86-64.so.2", "--library-path", libraries)
    return *loader, build / "bin" / "wpa", f"-extapi={build / 'lib' / 'extapi.bc'}"


def _install_pysvf(folder: Path) -> None:
    run_tool(sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, f"pysvf=={PYSVF_VERSION}")


def _install_runtime(folder: Path) -> None:
    packages = ("sysroot_linux-64>=2.39", "libstdcxx", "libgcc")
    run_tool("micromamba", "create", "--yes", "--prefix", folder / "conda", "--channel", "conda-forge", *packages)
