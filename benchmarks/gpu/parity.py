"""Runs the tests that take a device on the GPU, side by side and within a time limit."""

import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from functools import partial

from benchmarks.workspace import REPOSITORY

# The rest needs outside tools, or spends minutes compiling programs at the validator's limits.
RUST_PARITY_TESTS = ("rust/test_against_oracle.py", "rust/test_programs.py")
PARITY_TESTS = ("analysis", "backends", "cuda", "fuzz", "graphs", "lang", "ops", "relations", *RUST_PARITY_TESTS)
PARITY_COMMANDS = {
    name: [sys.executable, "-m", "pytest", "-q", "--tb=short", "--maxfail=5", "-m", "nvidia", f"tests/{name}"]
    for name in PARITY_TESTS
}


class Outcome(Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    UNFINISHED = "UNFINISHED"


def run_parity(commands: dict[str, Sequence[str]], seconds: float) -> set[Outcome]:
    """Prints a line for each command, and all the output of one that did not pass."""
    print("\nParity tests", flush=True)
    with ThreadPoolExecutor(len(commands)) as pool:
        return set(pool.map(partial(_run, seconds=seconds), commands, commands.values()))


def _run(name: str, command: Sequence[str], seconds: float) -> Outcome:
    try:
        done = subprocess.run(
            command, cwd=REPOSITORY, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=seconds
        )
        outcome, output = Outcome.FAILED if done.returncode else Outcome.PASSED, done.stdout
    except subprocess.TimeoutExpired as expired:
        outcome, output = Outcome.UNFINISHED, expired.stdout or b""
    text = output.decode(errors="replace").strip()
    shown = text.rpartition("\n")[2] if outcome is Outcome.PASSED else text
    print(f"{name}: {outcome.value}; {shown}\n", end="", flush=True)
    return outcome
