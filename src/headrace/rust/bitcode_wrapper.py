"""The program that Cargo runs in place of rustc, and build scripts in place of a C compiler, when bitcode is wanted.

It starts once for every crate and every C file, and without `site`, so it imports only the standard library.
"""

import os
import sys

COMPILER_VARIABLE = "HEADRACE_COMPILERS"
"""The real C compilers, as a path."""
RUSTC = "rustc-wrapper"
COMMANDS = "headrace-commands"
"""A folder beside a build script's output, with an entry of a compilation database in each file."""
SETTINGS = {"RUSTC_BOOTSTRAP": "1", "RUSTC_ICE": "0"}
FLAGS = (
    *("--emit=llvm-bc", "-Copt-level=0", "-Cdebuginfo=2", "-Ccodegen-units=1", "-Csymbol-mangling-version=v0"),
    # Not even `#[inline(always)]` takes a function out of the graph.
    "-Cno-prepopulate-passes",
    # Else the library's own instances of generic functions would be used, and those have no bitcode.
    "-Zshare-generics=no",
    # These checks are half of the library's code, and change nothing that a program does.
    "-Zub-checks=no",
    *("--cap-lints=allow", "--force-warn=unsafe_code"),
)
ALL_FUNCTIONS = "-Clink-dead-code"
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".m", ".mm", ".s", ".S", ".asm", ".cu")


def _run_rustc(command: list[str]) -> None:
    # What is built in full is a build script, a macro, or a crate that one of those uses.
    # A build script may also come here, to try whether unstable features work. It has no crate's name.
    if "--emit=dep-info,metadata" in command and "proc-macro" not in command and "CARGO_CRATE_NAME" in os.environ:
        # Cargo caps the lints of every package that is not local.
        is_local = "--cap-lints" not in command
        os.execvpe(command[0], [*command, *FLAGS, *[ALL_FUNCTIONS] * is_local], os.environ | SETTINGS)
    os.execvp(command[0], command)


def _run_compiler(name: str, arguments: list[str]) -> None:
    sources = [each for each in arguments if each.endswith(_SOURCES) and os.path.isfile(each)]
    if sources and "OUT_DIR" in os.environ and "-E" not in arguments:
        import hashlib
        import json

        folder = os.path.join(os.path.dirname(os.environ["OUT_DIR"]), COMMANDS)
        os.makedirs(folder, exist_ok=True)
        for source in sources:
            entry = {"directory": os.getcwd(), "file": os.path.abspath(source), "arguments": [name, *arguments]}
            key = hashlib.sha256(os.fsencode(os.path.abspath(source))).hexdigest()
            with open(os.path.join(folder, key), "w", encoding="utf-8") as record:
                json.dump(entry, record)
    # A compiler cache looks for the compiler on the path again, and must not find this program.
    environment = os.environ | {"PATH": os.environ[COMPILER_VARIABLE]}
    os.execvpe(name, [name, *arguments], environment)


if __name__ == "__main__":
    if (own_name := os.path.basename(sys.argv[0])) == RUSTC:
        _run_rustc(sys.argv[1:])
    else:
        _run_compiler(own_name, sys.argv[1:])
