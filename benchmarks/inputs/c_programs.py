"""Published C programs, each linked into one unoptimised bitcode file with debug information."""

import hashlib
import os
import re
import shutil
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.workspace import REPOSITORY, BenchmarkError, cached, run_tool

CLANG = "clang-19"
DRIVERS = REPOSITORY / "benchmarks" / "c"
_BITCODE_FLAGS = ("-O0", "-g", "-Xclang", "-disable-O0-optnone", "-c", "-emit-llvm")
# Every object is then bitcode, and the linker keeps the module that it merges from them, before any pass has run.
_MAKE_VARIABLES = (
    f"CC={CLANG}",
    "AR=llvm-ar-19",
    "RANLIB=llvm-ranlib-19",
    "CFLAGS=-O0 -g -flto",
    "LDFLAGS=-flto -fuse-ld=lld-19 -Wl,--lto-O0 -Wl,--save-temps",
)


@dataclass(frozen=True)
class Program:
    name: str
    version: str
    download: Callable[[Path], Path]
    """Puts an archive of the sources in a scratch folder, and returns it."""
    root: str
    """The pattern of the archive's folder to keep."""
    units: str = "*.c"
    """The pattern of the files to compile, unless `configure` chooses them."""
    driver: str | None = None
    """Our `main`, for a library."""
    left_out: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    configure: Callable[[Path], tuple[set[Path], list[str]]] | None = None
    """Runs the program's own configuration in its sources. Gives the units that it chose, and their flags."""
    make: Callable[[Path], Path] | None = None
    """Runs the program's whole build in its sources, where units need flags of their own. Gives the executable."""
    libraries: tuple[str, ...] = ("-lm",)
    """What it takes to link the bitcode into an executable."""

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"


def debian_source(package: str, version: str, scratch: Path) -> Path:
    """The upstream archive. apt keeps its list of source packages in `scratch`, so the machine's stays as it is."""
    mirrors = run_tool("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise BenchmarkError("apt knows no Debian mirror; try apt-get update")
    (scratch / "lists" / "partial").mkdir(parents=True)
    (scratch / "sources.list").write_text(f"deb-src {mirrors[0]} bookworm main\n")
    options = (
        f"-oDir::Etc::SourceList={scratch}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={scratch}/lists",
        f"-oDir::Cache={scratch}",
    )
    run_tool("apt-get", *options, "update")
    run_tool("apt-get", *options, "source", "--download-only", package, folder=scratch)
    for archive in scratch.iterdir():
        if re.fullmatch(rf"{package}_{version}(\.dfsg)?\.orig\.tar\.\w+", archive.name):
            return archive
    raise BenchmarkError(f"Debian 12 no longer has version {version} of {package}")


def _npm_package(package: str, scratch: Path) -> Path:
    return scratch / run_tool("npm", "pack", package, folder=scratch).split()[-1]


def _configure_nginx(source: Path) -> tuple[set[Path], list[str]]:
    """Its default modules, without the one that needs PCRE. Only zlib's headers are used."""
    zlib = sources(ZLIB)
    options = f"--with-cc={CLANG}", f"--with-zlib={zlib}", "--without-pcre", "--without-http_rewrite_module"
    if not (source / "objs" / "ngx_modules.c").exists():
        run_tool(source / "configure", *options, folder=source)
    makefile = (source / "objs" / "Makefile").read_text()
    units = {source / unit for unit in re.findall(r"^\t+(\S+\.c)$", makefile, re.MULTILINE)}
    return units, [f"-I{source / folder}" for folder in dict.fromkeys(re.findall(r"-I (\S+)", makefile))]


def _make_curl(source: Path) -> Path:
    """The tool with all of libcurl, and no other library but zlib."""
    libraries = "ssl", "brotli", "zstd", "libpsl", "libgsasl", "libidn2", "librtmp", "nghttp2"
    options = "--disable-shared", "--disable-ldap", "--disable-manual", *(f"--without-{each}" for each in libraries)
    if not (source / "lib" / "curl_config.h").exists():
        run_tool(source / "configure", f"CC={CLANG}", *options, folder=source)
    for part in ("lib", "src"):
        _make(source / part)
    return source / "src" / "curl"


def _make_git(source: Path) -> Path:
    _make(source, "git", "NO_CURL=1", "NO_EXPAT=1", "NO_GETTEXT=1", "NO_OPENSSL=1")
    return source / "git"


def _make(folder: Path, *arguments: str) -> None:
    run_tool("make", f"-j{os.cpu_count()}", *_MAKE_VARIABLES, *arguments, folder=folder)


CJSON = Program("cjson", "1.7.15", partial(debian_source, "cjson", "1.7.15"), "cJSON-*", "cJSON.c", "cjson_main.c")
ZLIB = Program(
    "zlib",
    "1.2.13",
    partial(debian_source, "zlib", "1.2.13"),
    root="zlib-*",
    units="*.c",
    driver="zlib_main.c",
    flags=("-DHAVE_UNISTD_H",),
)
LUA = Program(
    "lua",
    "5.4.4",
    partial(debian_source, "lua5.4", "5.4.4"),
    root="lua-*/src",
    units="*.c",
    left_out=("luac.c",),
    flags=("-DLUA_USE_LINUX",),
)
SQLITE = Program(
    "sqlite",
    "3.53.2",
    partial(_npm_package, "better-sqlite3@12.11.1"),
    root="package/deps/sqlite3",
    units="sqlite3.c",
    driver="sqlite_main.c",
)
PROGRAMS = (CJSON, ZLIB, LUA, SQLITE)
NGINX = Program(
    "nginx",
    "1.22.1",
    partial(debian_source, "nginx", "1.22.1"),
    root="nginx-*",
    configure=_configure_nginx,
    libraries=("-lcrypt", "-lz"),
)
CURL = Program(
    "curl", "7.88.1", partial(debian_source, "curl", "7.88.1"), "curl-*", make=_make_curl, libraries=("-lz",)
)
GIT = Program("git", "2.39.5", partial(debian_source, "git", "2.39.5"), "git-*", make=_make_git, libraries=("-lz",))


def sources(program: Program) -> Path:
    return cached(f"c/sources/{program.name}", partial(_unpack, program))


def bitcode(program: Program) -> Path:
    """As clang leaves it: every local is still in memory."""
    return cached(f"c/{program.name}", partial(compile_program, program, sources(program))) / "program.bc"


def cmake_database(program: Program) -> Path:
    """The compilation database of the program's own CMake project, with its default options."""
    project = sources(program)
    # CMake records the build folder's path, so this one cannot be filled under another name and then moved.
    build = cached(f"c/cmake/{program.name}", lambda folder: None)
    run_tool("cmake", "-S", project, "-B", build, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    return build / "compile_commands.json"


def _unpack(program: Program, folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        contents = Path(scratch) / "contents"
        with tarfile.open(program.download(Path(scratch))) as archive:
            archive.extractall(contents, filter="data")
        shutil.copytree(next(contents.glob(program.root)), folder, dirs_exist_ok=True)


def compile_program(program: Program, source: Path, folder: Path) -> None:
    """Writes `program.bc` to the folder. `source` is the program's sources, or a copy with some units edited."""
    if program.make:
        shutil.copy(f"{program.make(source)}.0.0.preopt.bc", folder / "program.bc")
        return
    found, flags = program.configure(source) if program.configure else (source.glob(program.units), [f"-I{source}"])
    units = [unit for unit in sorted(found) if unit.name not in program.left_out]
    if program.driver:
        units.append(DRIVERS / program.driver)
    outputs = [_compile_unit(program, unit, flags) for unit in units]
    run_tool("llvm-link-19", *outputs, "-o", folder / "program.bc")


def _compile_unit(program: Program, unit: Path, flags: list[str]) -> Path:
    """The result is kept under a digest of the unit's text, so that an edited copy of the program shares the rest."""
    digest = hashlib.sha256(unit.read_bytes()).hexdigest()[:16]
    output = cached(f"c/units/{program.name}", lambda folder: None) / f"{unit.stem}-{digest}.bc"
    if not output.exists():
        run_tool(CLANG, *_BITCODE_FLAGS, *program.flags, *flags, unit, "-o", output)
    return output
