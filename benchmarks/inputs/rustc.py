"""How to ask the local rustc for its borrow facts."""

from pathlib import Path

from benchmarks.workspace import run_tool

# A stable rustc takes -Z flags only when bootstrapping, and an incremental build dumps only edited functions.
FACT_VARIABLES = {"RUSTC_BOOTSTRAP": "1", "CARGO_INCREMENTAL": "0"}


def fact_flags(folder: Path) -> list[str]:
    return ["-Znll-facts", f"-Znll-facts-dir={folder}"]


def mir_flags(folder: Path) -> list[str]:
    return ["-Zdump-mir=nll", f"-Zdump-mir-dir={folder}", "-Zmir-include-spans=yes"]


def rustc_version() -> str:
    return run_tool("rustc", "--version").split()[1]
