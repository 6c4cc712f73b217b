"""Has rustc dump a crate's bodies. Cargo runs this file in place of rustc for a workspace's members.

It starts once for every crate, and without `site`, so it imports only the standard library.
"""

import marshal
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

SCRATCH_VARIABLE = "HEADRACE_RUSTC_SCRATCH"
FACTS, MIR, RECORD = "facts", "mir", "record"
FEATURE_LINT = "unstable_features"
"""Shows that a crate has a `#![feature]`, which `RUSTC_BOOTSTRAP` lets through along with our flags."""
SETTINGS = {
    "RUSTC_BOOTSTRAP": "1",
    "RUSTC_ICE": "0",  # A crash would otherwise leave a report in the project.
    "RUST_BACKTRACE": "0",
}
PLAIN_MIR = "-Zcrate-attr=allow(tail_expr_drop_order)"
"""That lint adds statements to MIR, even when lints are capped, and the writer of facts crashes on them."""
MIR_FLAGS = ["-Zdump-mir=nll", "-Zverbose-internals", "-Zmir-include-spans=off"]
"""The dump from which we can derive the facts."""
CRASH_STATUS = 101
STATE_SUFFIX = ".bodies"
"""rustc's incremental folder for a crate is named after its metadata file."""
_MOST_REPEATS = 1_000_000
"""A body's type annotations times its statements. At this many, its facts take about 200 MB and two seconds."""
_SECONDS_BETWEEN_LOOKS = 0.05

Start = Callable[[list[str]], AbstractContextManager["subprocess.Popen[str]"]]
"""Starts rustc on the crate, with these flags too, and with a pipe for its errors."""


def dump(start: Start, folder: str, state: str | None) -> tuple[int, str]:
    """rustc's status and errors. `folder` then has `MIR` if a body's facts would be too large, and otherwise `FACTS`.

    With a `state`, rustc dumps only the bodies that changed since it last accepted the crate, and counts them all.
    """
    flags = [f"--force-warn={FEATURE_LINT}", PLAIN_MIR]
    if state:
        # A dump with short paths depends on the names of all items, so that a new one would have every body redone.
        flags += [f"-Cincremental={state}", "-Zincremental-info", "-Ztrim-diagnostic-paths=no"]
    # The state that rustc keeps for one kind of dump is of no use for the other, so the long body is noted, and the
    # crate's facts are not tried again until that body is short.
    notes, mir = os.path.join(state or folder, "long-bodies"), os.path.join(folder, MIR)
    os.makedirs(notes, exist_ok=True)
    is_noted = bool(os.listdir(notes))
    if not is_noted and (outcome := _dump_facts(start, flags, folder, notes)):
        return outcome
    os.makedirs(mir)
    with start([*flags, *MIR_FLAGS, f"-Zdump-mir-dir={mir}"]) as rustc:
        stderr = rustc.communicate()[1]
    (name,) = os.listdir(notes)
    if is_noted and os.path.exists(body := os.path.join(mir, f"{name}.nll.0.mir")) and not _is_long(_read(body)):
        os.rmdir(os.path.join(notes, name))
        os.rename(mir, f"{mir}-unused")
        return dump(start, folder, state)
    return rustc.returncode, stderr


def _dump_facts(start: Start, flags: list[str], folder: str, notes: str) -> tuple[int, str] | None:
    """None if rustc had to be stopped.

    It repeats the constraints of each type annotation at every point, first in memory and then on disk. It can be
    made to write a body's MIR just before that, which shows in time what is coming.
    """
    facts, previews = os.path.join(folder, FACTS), os.path.join(folder, "previews")
    os.makedirs(previews)
    dumps = ["-Znll-facts", f"-Znll-facts-dir={facts}", "-Zdump-mir=renumber", f"-Zdump-mir-dir={previews}"]
    with start([*flags, *dumps]) as rustc:
        while True:
            try:
                stderr = rustc.communicate(timeout=_SECONDS_BETWEEN_LOOKS)[1]
                return rustc.returncode, stderr
            except subprocess.TimeoutExpired:
                if (name := _long_body(previews)) and rustc.poll() is None:
                    rustc.kill()
                    os.mkdir(os.path.join(notes, name))
                    return None


def _long_body(previews: str) -> str | None:
    """Deletes the dumps that are complete, so that each look costs only what is new."""
    for entry in os.scandir(previews):
        if _is_long(text := _read(entry.path)):
            return entry.name.removesuffix(".renumber.0.mir")
        if b"\n}\n" in text:
            os.unlink(entry)
    return None


def _is_long(mir: bytes) -> bool:
    return mir.count(b": user_ty: ") * mir.count(b";\n") > _MOST_REPEATS


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def last_session(state: str) -> str:
    """rustc's name for the last run in which it accepted the crate. Empty if there was none."""
    crates = os.scandir(state) if os.path.isdir(state) else ()
    sessions = [name for crate in crates for name in os.listdir(crate)]
    return max(
        (name for name in sessions if name.startswith("s-") and not name.endswith(("-working", ".lock"))), default=""
    )


def _take(command: list[str], option: str, prefix: str = "") -> str:
    """Removes an option from the command, and gives its value after the prefix."""
    for at in range(len(command) - 1):
        if command[at] == option and command[at + 1].startswith(prefix):
            del command[at]
            return command.pop(at).removeprefix(prefix)
    return ""


def main(command: list[str]) -> int:
    # Cargo reads the warnings of its probes, to learn which kinds of crate a platform lacks.
    if any(argument.startswith("--print") for argument in command):
        os.execvp(command[0], command)
    command.append("--cap-lints=allow")
    # What is built in full is a build script, or a second copy of a crate for the use of one or of a macro.
    if "CARGO_PRIMARY_PACKAGE" not in os.environ or "--emit=dep-info,metadata" not in command:
        os.execvp(command[0], command)
    _take(command, "-C", "incremental=")
    output, suffix = _take(command, "--out-dir"), _take(command[:], "-C", "extra-filename=")
    name = f"lib{os.environ['CARGO_CRATE_NAME']}{suffix}"
    metadata, state = os.path.join(output, f"{name}.rmeta"), os.path.join(output, name + STATE_SUFFIX)
    folder = os.path.join(os.environ[SCRATCH_VARIABLE], name)
    if os.path.exists(folder):
        import shutil

        shutil.rmtree(folder)
    earlier_session = last_session(state)

    def start(flags: list[str]) -> "subprocess.Popen[str]":
        arguments, environment = (
            [*command, "--out-dir", output, *flags],
            os.environ | SETTINGS,
        )
        # Cargo's job server is reached through inherited descriptors.
        return subprocess.Popen(
            arguments, env=environment, stderr=subprocess.PIPE, encoding="utf-8", errors="replace", close_fds=False
        )

    status, stderr = dump(start, folder, state)
    with open(os.path.join(folder, RECORD), "wb") as record:
        marshal.dump((command[:-1], os.getcwd(), dict(os.environ), metadata, earlier_session, status, stderr), record)
    if status == CRASH_STATUS:
        # The crates that need this one can still be checked if only the dump was at fault.
        os.execvp(command[0], [*command, "--out-dir", output])
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
