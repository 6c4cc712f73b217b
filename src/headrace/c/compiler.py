"""Finds a clang whose bitcode we can read."""

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from headrace.backends.cache import cached
from headrace.c.flags import split
from headrace.errors import InputError

NEWEST_LLVM = 22
"""That of llvmlite, which cannot read the bitcode of a later one."""

_CURE = f"Install clang {NEWEST_LLVM} or older, or run `pip install 'headrace[c]'`."
_OWN_LIBC_FLAGS = ("--sysroot=", "-isysroot", "--target=", "-nostdinc", "-nostdlibinc")


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    identity: str
    """Changes when the program is replaced."""
    libc_flags: tuple[str, ...] = ()
    """Where this machine's C library is, for a compiler that does not look by itself."""
    cxx_flags: Callable[[], tuple[str, ...]] = tuple
    """Gives the same for its C++ library."""

    def command_with(self, flags: Sequence[str], *, is_cxx: bool = False) -> list[str]:
        has_own_libc = any(flag.startswith(_OWN_LIBC_FLAGS) for flag in flags)
        own = () if has_own_libc else (*(self.cxx_flags() if is_cxx else ()), *self.libc_flags)
        return [*self.command, *flags, *own]


def find_compiler() -> Compiler:
    """`$HEADRACE_CLANG`, else `clang`, else the newest `clang-N`, else the clang inside ziglang."""
    if name := os.environ.get("HEADRACE_CLANG"):
        try:
            if not (program := shutil.which(name)):
                raise InputError("It is not a program.")
            return _zig(program) if Path(program).stem == "zig" else _clang(program)
        except InputError as error:
            raise InputError(f"HEADRACE_CLANG is {name}. {error} Point it at a clang, or unset it.") from None
    refusals = []
    for program in _clangs_on_path():
        try:
            return _clang(program)
        except InputError as error:
            refusals.append(str(error))
    package = importlib.util.find_spec("ziglang")
    if package and package.origin and (program := shutil.which("zig", path=os.path.dirname(package.origin))):
        try:
            return _zig(program)
        except InputError as error:
            refusals.append(str(error))
    raise InputError(" ".join(["Reading C or C++ takes a compiler, and no usable one was found.", *refusals, _CURE]))


def _clangs_on_path() -> Iterator[str]:
    # The few later versions are looked for only so that the error can name them.
    versions = [*range(NEWEST_LLVM, 6, -1), *range(NEWEST_LLVM + 1, NEWEST_LLVM + 10)]
    return filter(None, map(shutil.which, ["clang", *(f"clang-{version}" for version in versions)]))


def _clang(program: str) -> Compiler:
    identity = _identity(program)
    _check_version(program, _answer(identity, program, "--version"))
    return Compiler((program,), identity)


def _zig(program: str) -> Compiler:
    """`zig cc` adds sanitisers and this CPU's features, renames flags and keeps a cache of its own.

    So it is asked only for the target and the C library, and the plain clang inside it does the work.
    """
    identity = _identity(program)
    pairs = _zig_job(program, "cc", "empty.c")
    folders = list(dict.fromkeys(value for option, value in pairs if option == "-isystem"))
    if not folders:
        raise InputError(f"{program} does not say where its headers are.")
    builtin_headers, *libc_headers = folders

    @cache
    def cxx_flags() -> tuple[str, ...]:
        more = (each for each in _zig_job(program, "c++", "-xc++", "empty.c") if each not in pairs)
        return "-nostdinc++", *(option + value for option, value in more if option in ("-isystem", "-D"))

    return Compiler(
        (program, "clang", f"--target={dict(pairs)['-triple']}", f"-resource-dir={os.path.dirname(builtin_headers)}"),
        identity,
        (
            *(f"-idirafter{folder}" for folder in libc_headers),
            *(f"-D{value}" for option, value in pairs if option == "-D"),
        ),
        cxx_flags,
    )


def _zig_job(program: str, driver: str, *arguments: str) -> list[tuple[str, str]]:
    """Each word of the command that it would run, with the next."""
    setting = f"{_identity(program)} {os.path.exists('/usr/include/stdio.h')}"
    answer = _answer(setting, program, driver, "-###", "-E", *arguments)
    _check_version(program, answer)
    return list(pairwise(split(next((line for line in answer.splitlines() if '"-cc1"' in line), ""))))


def _identity(program: str) -> str:
    status = os.stat(program)
    return f"{program} {os.path.realpath(program)} {status.st_size} {status.st_mtime_ns}"


def _check_version(program: str, answer: str) -> None:
    version = re.search(r"clang version (\d+)", answer)
    if not version:
        raise InputError(f"{program} is not clang.")
    if int(version[1]) > NEWEST_LLVM:
        raise InputError(f"{program} is clang {version[1]}, and bitcode from after LLVM {NEWEST_LLVM} cannot be read.")


def _answer(identity: str, program: str, *arguments: str) -> str:
    """What the program prints. It is asked once, so that a run with every unit cached starts no process."""

    def ask() -> bytes:
        with tempfile.TemporaryDirectory(prefix="headrace-") as scratch:
            Path(scratch, "empty.c").touch()
            try:
                run = subprocess.run(
                    [os.path.abspath(program), *arguments],
                    cwd=scratch,
                    env=os.environ | {"ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                )
            except OSError as error:
                raise InputError(f"{program} cannot be run: {error.strerror}.") from None
        if run.returncode != 0:
            said = run.stderr.decode(errors="replace").strip()[:300]
            raise InputError(f"{program} ended with status {run.returncode}: {said or 'no message'}.")
        return run.stdout + run.stderr

    return os.fsdecode(cached([identity, *arguments], ask, section="compilers"))
