"""What a stored command says through the compiler that it names: the target, and the dialect of its flags."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path, PureWindowsPath

_LAUNCHER = re.compile(r"(s?ccache|buildcache|distcc|icecc|env)(\.exe)?|\w+=.*", re.DOTALL)
_CROSS_COMPILER = re.compile(
    r"""(?P<target>
        (?P<machine>
            aarch64\w* | arm\w* | thumb\w* | x86_64 | amd64 | i[3-6]86 | mips\w* | powerpc\w* | ppc\w* | riscv\d*
            | s390x? | sparc\w* | loongarch\d+ | wasm\d+ | avr | msp430 | m68k | xtensa | hexagon | bpf | sh\d?
        )(-[\w.]+)*?
    )-(gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(-[\d.]+)?(-posix|-win32)?(\.exe)?""",
    re.VERBOSE,
)
_MICROSOFT_COMPILER = re.compile(r"(clang-)?cl(-\d+)?(\.exe)?", re.IGNORECASE)
_MICROSOFT_VALUES = {"D": "-D", "U": "-U", "I": "-I", "FI": "-include", "external:I": "-isystem", "imsvc": "-isystem"}
_MICROSOFT_SWITCHES = {
    "TC": "-xc",
    "TP": "-xc++",
    "J": "-funsigned-char",
    "openmp": "-fopenmp",
    "std:c++latest": "-std=c++23",
    "std:clatest": "-std=c2x",
    **dict.fromkeys(("LDd", "MDd", "MTd"), "-D_DEBUG"),
}


def is_microsofts(words: Sequence[str]) -> bool:
    return bool(_MICROSOFT_COMPILER.fullmatch(_name(_compiler(words)))) or "--driver-mode=cl" in words


def compiles_c_as_cxx(words: Sequence[str]) -> bool:
    """As `g++` and `clang++` do."""
    return "++" in _name(_compiler(words))


def as_clang_flags(words: Sequence[str]) -> list[str]:
    """The same command for clang's usual driver. What the name implies comes first, so that any flag overrides it."""
    if is_microsofts(words):
        return [*["--target=x86_64-pc-windows-msvc"] * (sys.platform != "win32"), *_from_microsofts(words)]
    compiler = _compiler(words)
    cross = _CROSS_COMPILER.fullmatch(_name(compiler))
    # Distributions give their native compiler such a name too.
    if not cross or (cross["machine"] == platform.machine() and sys.platform in cross["target"]):
        return list(words)
    # A toolchain keeps its C library in a folder that is named for the target, beside `bin`.
    program = shutil.which(compiler)
    headers = [Path(os.path.realpath(program)).parent.parent / cross["target"] / "include"] if program else []
    return [f"--target={cross['target']}", *words, *(f"-idirafter{each}" for each in headers if os.path.isdir(each))]


def _compiler(words: Sequence[str]) -> str:
    return next(dropwhile(lambda word: _LAUNCHER.fullmatch(word) or _LAUNCHER.fullmatch(_name(word)), words), "")


def _name(program: str) -> str:
    return PureWindowsPath(program).name


def _from_microsofts(words: Sequence[str]) -> Iterator[str]:
    remaining = iter(words)
    for word in remaining:
        option = word[1:] if word.startswith(("/", "-")) else ""
        if option in _MICROSOFT_SWITCHES:
            yield _MICROSOFT_SWITCHES[option]
        elif option.startswith("std:"):
            yield f"-std={option.removeprefix('std:')}"
        elif option.startswith("clang:"):
            yield option.removeprefix("clang:")
        elif name := next((name for name in _MICROSOFT_VALUES if option.startswith(name)), None):
            value = option.removeprefix(name) or next(remaining, "")
            # A macro may be given as `NAME#VALUE`.
            value = re.sub(r"^(\w+)#", r"\1=", value) if name == "D" else value.replace("\\", "/")
            yield _MICROSOFT_VALUES[name] + value
        elif word.startswith(("--target", "-m")):
            yield word
