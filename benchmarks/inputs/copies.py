"""Inputs of several times the usual size, made of copies of real ones."""

import os
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs.c_programs import CLANG, Program, bitcode
from benchmarks.inputs.crates import Crate, crate_facts
from benchmarks.workspace import cached, run_tool


def copied_facts(crate: Crate, count: int) -> Path:
    return cached(f"facts/{crate.name}-times-{count}", partial(_copy_facts, crate_facts(crate), count))


def copied_program(program: Program, count: int) -> Path:
    """A folder of bitcode: copies that export only their `main`, under new names, and a `main` that calls those."""
    return cached(f"c/{program.name}-times-{count}", partial(_copy_program, bitcode(program), count))


def _copy_facts(facts: Path, count: int, folder: Path) -> None:
    for body in facts.iterdir():
        for number in range(count):
            shutil.copytree(body, folder / f"{number}-{body.name}", copy_function=os.link)


def _copy_program(original: Path, count: int, folder: Path) -> None:
    text = run_tool("opt-19", "-S", "-passes=internalize", "-internalize-public-api-list=main", original)
    with TemporaryDirectory() as scratch:
        unit, driver = Path(scratch) / "unit.ll", Path(scratch) / "main.c"
        for number in range(count):
            unit.write_text(text.replace("@main(", f"@main{number}("))
            run_tool("llvm-as-19", unit, "-o", folder / f"copy{number}.bc")
        declarations = "".join(f"int main{number}(int, char **);\n" for number in range(count))
        calls = " + ".join(f"main{number}(count, words)" for number in range(count))
        driver.write_text(f"{declarations}int main(int count, char **words) {{ return {calls}; }}\n")
        run_tool(CLANG, "-g", "-c", "-emit-llvm", driver, "-o", folder / "main.bc")
