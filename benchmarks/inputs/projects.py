"""Published programs in C++ and Rust, with our planted flows, and how their own build systems build them."""

import os
import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.inputs.c_programs import CLANG, Program, debian_source, sources
from benchmarks.inputs.crates import Crate, copy_source
from benchmarks.inputs.taint_plants import Plant, Plants, insert_after
from benchmarks.workspace import cached, run_tool

CLANGXX = "clang++-19"
_TABLES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Project:
    original: Program | Crate
    executable: str
    vendored: tuple[Crate, ...] = ()
    """Dependencies that are copied into the tree, since they have a plant."""

    @property
    def name(self) -> str:
        return self.original.name

    @property
    def title(self) -> str:
        return f"{self.name} {self.original.version}"

    @property
    def is_rust(self) -> bool:
        return isinstance(self.original, Crate)

    def sources(self) -> Path:
        return cached(f"projects/sources/{self.name}", self._unpack)

    def plants(self) -> Plants:
        return Plants.from_table(_TABLES[self.name], self.sources())

    def inputs(self) -> tuple[Path, str | None]:
        """The path that Headrace is given, and its `--main`."""
        if self.is_rust:
            return self.sources(), None
        # CMake records the build folder's path, so this one cannot be filled under another name and then moved.
        build = cached(f"projects/cmake/{self.name}", lambda folder: None)
        if not (build / "build" / "browse_py.h").exists():
            self.configure(build, ())
            run_tool("make", "-f", "CMakeFiles/ninja.dir/build.make", "build/browse_py.h", folder=build)
        return build, f"{self.executable}.cc"

    def configure(self, build: Path, compiling: Sequence[str], linking: Sequence[str] = ()) -> None:
        settings = {
            "BUILD_TESTING": "OFF",
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            "CMAKE_C_COMPILER": CLANG,
            "CMAKE_CXX_COMPILER": CLANGXX,
            "CMAKE_CXX_FLAGS": " ".join(compiling),
            "CMAKE_EXE_LINKER_FLAGS": " ".join(linking),
        }
        options = (f"-D{name}={value}" for name, value in settings.items())
        run_tool("cmake", "-G", "Unix Makefiles", "-S", self.sources(), "-B", build, *options)

    def make(self, build: Path, compiling: Sequence[str], linking: Sequence[str]) -> Path:
        """The executable of a CMake project."""
        self.configure(build, compiling, linking)
        run_tool("make", f"-j{os.cpu_count()}", self.executable, folder=build)
        return build / self.executable

    def bitcode(self) -> Path:
        """A CMake project as the linker merges it, with the types of its tables of virtual functions."""

        def link(folder: Path) -> None:
            # SVF would count each call of an alias as indirect.
            compiling = "-O0", "-g", "-Xclang", "-disable-O0-optnone", "-Xclang", "-mno-constructor-aliases", "-flto"
            linking = "-fuse-ld=lld-19", "-Wl,--lto-O0", "-Wl,--save-temps"
            executable = self.make(folder, (*compiling, "-fwhole-program-vtables", "-fvisibility=hidden"), linking)
            shutil.copy(f"{executable}.0.0.preopt.bc", folder / "program.bc")

        return cached(f"projects/linked/{self.name}", link) / "program.bc"

    def _unpack(self, folder: Path) -> None:
        if isinstance(self.original, Crate):
            copy_source(self.original, folder)
        else:
            shutil.copytree(sources(self.original), folder, dirs_exist_ok=True)
        for crate in self.vendored:
            copy_source(crate, folder / crate.name)
            with (folder / "Cargo.toml").open("a", encoding="utf-8") as manifest:
                manifest.write(f'\n[patch.crates-io.{crate.name}]\npath = "{crate.name}"\n')
        for plant in (Plant(**each) for each in _TABLES[self.name]["plants"]):
            insert_after(folder / plant.file, plant.after, f"\n{plant.code}")


NINJA = Project(Program("ninja", "1.11.1", partial(debian_source, "ninja-build", "1.11.1"), "ninja-*"), "ninja")
OXIPNG = Project(Crate("oxipng", "9.1.5"), "oxipng", (Crate("libdeflate-sys", "1.23.1"),))
RIPGREP = Project(Crate("ripgrep", "14.1.1"), "rg")
PROJECTS = (NINJA, OXIPNG, RIPGREP)
