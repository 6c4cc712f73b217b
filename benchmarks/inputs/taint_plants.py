"""Published programs with planted faults, each beside a clean twin."""

import shutil
import textwrap
import tomllib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.inputs.c_programs import CURL, GIT, NGINX, Program, bitcode, compile_program, sources
from benchmarks.workspace import BenchmarkError, cached

_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


class Place(NamedTuple):
    file: str
    """The name, without folders."""
    line: int


@dataclass(frozen=True)
class Plant:
    rule: str
    file: str
    after: str
    code: str


@dataclass(frozen=True)
class Plants:
    """Where a program's plants lie in its planted sources."""

    read: Place
    """The call that receives the data of the faults."""
    faults: list[tuple[str, Place]]
    """The rule and the place of each."""
    twins: list[tuple[str, Place]]

    @staticmethod
    def from_table(table: dict[str, Any], folder: Path) -> "Plants":
        faults, twins = (
            [
                (plant["rule"], _place(folder / plant["file"], line))
                for plant in table["plants"]
                for line in plant["code"].splitlines()
                if line.endswith(f"/* {mark} */")
            ]
            for mark in ("fault", "twin")
        )
        return Plants(_place(folder / table["read"]["file"], table["read"]["text"]), faults, twins)

    def counts(self, findings: list[dict[str, Any]]) -> tuple[int, int, int, int, int]:
        """The faults, those found, those whose path starts at the read, the twins, and those flagged."""
        faults, twins = set(self.faults), set(self.twins)
        found = {(each["rule"], place_of(each)) for each in findings}
        from_read = {(each["rule"], place_of(each)) for each in findings if place_of(each["path"][0]) == self.read}
        return len(faults), len(faults & found), len(faults & from_read), len(twins), len(twins & found)


@dataclass(frozen=True)
class PlantedProgram:
    original: Program

    @property
    def name(self) -> str:
        return f"{self.original.name}-planted"

    def bitcode(self) -> Path:
        return cached(f"c/{self.name}", partial(compile_program, self.original, self._sources())) / "program.bc"

    def plants(self) -> Plants:
        return Plants.from_table(_TABLES[self.original.name], self._sources())

    def _sources(self) -> Path:
        return cached(f"c/sources/{self.name}", self._plant)

    def _plant(self, folder: Path) -> None:
        """Copies the built tree with its times, so that only the planted files are compiled again."""
        bitcode(self.original)
        linker_files = shutil.ignore_patterns("*.0.?.*.bc", "*.lto.o")
        shutil.copytree(sources(self.original), folder, symlinks=True, ignore=linker_files, dirs_exist_ok=True)
        for plant in (Plant(**each) for each in _TABLES[self.original.name]["plants"]):
            # Nothing sets the flag, so the program behaves as before.
            block = f"\n    static volatile int armed;\n    if (armed) {{\n{textwrap.indent(plant.code, ' ' * 8)}    }}"
            insert_after(folder / plant.file, plant.after, block)


def insert_after(file: Path, after: str, code: str) -> None:
    text = file.read_text(encoding="utf-8")
    if text.count(after) != 1:
        raise BenchmarkError(f"{file} should have {after!r} once")
    file.write_text(text.replace(after, after + code), encoding="utf-8")


def place_of(step: dict[str, Any]) -> Place:
    """Of a finding in Headrace's JSON, or of a step of its path."""
    return Place(Path(step["file"] or "").name, step["line"])


def _place(file: Path, text: str) -> Place:
    [number] = [number for number, line in enumerate(file.read_text(encoding="utf-8").split("\n"), 1) if text in line]
    return Place(file.name, number)


PLANTED = tuple(map(PlantedProgram, (NGINX, CURL, GIT)))
