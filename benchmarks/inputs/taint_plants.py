"""Published programs with planted faults, each beside a clean twin."""

import shutil
import textwrap
import tomllib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs.c_programs import CURL, GIT, NGINX, Program, bitcode, compile_program, sources
from benchmarks.workspace import BenchmarkError, cached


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
class PlantedProgram:
    original: Program
    name: str
    plants: tuple[Plant, ...]
    read_file: str
    read_text: str
    """The call in `read_file` that receives the data of the faults."""

    def bitcode(self) -> Path:
        return cached(f"c/{self.name}", partial(compile_program, self.original, self._sources())) / "program.bc"

    def socket_read(self) -> Place:
        return self._place(self.read_file, self.read_text)

    def marked(self, mark: str) -> list[tuple[str, Place]]:
        """The rule and the place of each `fault` or `twin`."""
        return [
            (plant.rule, self._place(plant.file, line))
            for plant in self.plants
            for line in plant.code.splitlines()
            if line.endswith(f"/* {mark} */")
        ]

    def _place(self, file: str, text: str) -> Place:
        lines = (self._sources() / file).read_text(encoding="utf-8").split("\n")
        [number] = [number for number, line in enumerate(lines, 1) if text in line]
        return Place(Path(file).name, number)

    def _sources(self) -> Path:
        return cached(f"c/sources/{self.name}", self._plant)

    def _plant(self, folder: Path) -> None:
        """Copies the built tree with its times, so that only the planted files are compiled again."""
        bitcode(self.original)
        linker_files = shutil.ignore_patterns("*.0.?.*.bc", "*.lto.o")
        shutil.copytree(sources(self.original), folder, symlinks=True, ignore=linker_files, dirs_exist_ok=True)
        for plant in self.plants:
            text = (folder / plant.file).read_text(encoding="utf-8")
            if text.count(plant.after) != 1:
                raise BenchmarkError(f"{plant.file} of {self.original.title} should have {plant.after!r} once")
            # Nothing sets the flag, so the program behaves as before.
            block = f"\n    static volatile int armed;\n    if (armed) {{\n{textwrap.indent(plant.code, ' ' * 8)}    }}"
            (folder / plant.file).write_text(text.replace(plant.after, plant.after + block), encoding="utf-8")


def _read_plants(program: Program) -> PlantedProgram:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[program.name]
    plants = tuple(Plant(**each) for each in table["plants"])
    return PlantedProgram(program, f"{program.name}-planted", plants, table["read"]["file"], table["read"]["text"])


PLANTED = tuple(map(_read_plants, (NGINX, CURL, GIT)))
