"""The program that Cargo runs in place of rustc for a workspace's members, to give each crate a folder of facts.

It starts once for every crate, and without `site`, so it imports only what is built in.
"""

import marshal
import os
import sys

SCRATCH_VARIABLE = "HEADRACE_RUSTC_SCRATCH"
FACTS, RECORD, STDERR = "facts", "record", "stderr"
FEATURE_LINT = "unstable_features"
"""Shows that a crate has a `#![feature]`, which `RUSTC_BOOTSTRAP` lets through along with our flags."""
SETTINGS = {
    "RUSTC_BOOTSTRAP": "1",
    "RUSTC_ICE": "0",  # A crash would otherwise leave a report in the project.
    "RUST_BACKTRACE": "0",
}
PLAIN_MIR = "-Zcrate-attr=allow(tail_expr_drop_order)"
"""That lint adds statements to MIR, even when lints are capped, and the writer of facts crashes on them."""
CRASH_STATUS = 101


def fact_flags(folder: str) -> list[str]:
    return ["-Znll-facts", f"-Znll-facts-dir={os.path.join(folder, FACTS)}", f"--force-warn={FEATURE_LINT}", PLAIN_MIR]


def main(command: list[str]) -> int:
    # Cargo reads the warnings of its probes, to learn which kinds of crate a platform lacks.
    if any(argument.startswith("--print") for argument in command):
        os.execvp(command[0], command)
    # What is built in full is a build script, or a second copy of a crate for the use of one or of a macro.
    if "CARGO_PRIMARY_PACKAGE" not in os.environ or "--emit=dep-info,metadata" not in command:
        os.execvp(command[0], [*command, "--cap-lints=allow"])
    folder = os.path.join(os.environ[SCRATCH_VARIABLE], f"{os.getpid()}-{os.urandom(4).hex()}")
    os.mkdir(folder)
    with open(os.path.join(folder, STDERR), "w+b") as stderr:
        process = os.posix_spawnp(
            command[0],
            [*command, "--cap-lints=allow", *fact_flags(folder)],
            os.environ | SETTINGS,
            file_actions=[(os.POSIX_SPAWN_DUP2, stderr.fileno(), 2)],
        )
        status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    with open(os.path.join(folder, RECORD), "wb") as record:
        marshal.dump((command, os.getcwd(), dict(os.environ), status), record)
    if status == CRASH_STATUS:
        # The crates that need this one can still be checked if only the dump was at fault.
        os.execvp(command[0], [*command, "--cap-lints=allow"])
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
