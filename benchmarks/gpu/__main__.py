"""Runs the parity tests on an NVIDIA GPU and then times it, from a bare checkout with no network."""

import argparse
import faulthandler
import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from benchmarks.gpu.parity import PARITY_COMMANDS, Outcome, run_parity
from benchmarks.hardware import describe_hardware
from benchmarks.workspace import REPOSITORY, WORKSPACE

if TYPE_CHECKING:
    from headrace.backends.cuda.device import CudaDevice

SHARE_FOR_PARITY = 0.4


class _Recorded:
    """Standard output, with a copy in a file that is complete whenever the run ends."""

    def __init__(self, file: TextIO) -> None:
        self._streams = sys.stdout, file

    def write(self, text: str) -> int:
        for stream in self._streams:
            stream.write(text)
        self.flush()
        return len(text)

    def flush(self) -> None:
        for stream in self._streams:
            stream.flush()


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--skip-tests", action="store_true", help="only time, while tuning")
    parser.add_argument(
        "--output", type=Path, default=WORKSPACE / "gpu.txt", help="the file that each line is added to"
    )
    parser.add_argument("--seconds", type=float, default=570, help="the limit on the whole run (default: %(default)s)")
    options = parser.parse_args(arguments)
    if not options.seconds > 0:
        parser.error("--seconds must be more than 0")
    deadline = time.monotonic() + options.seconds
    sys.path.insert(0, str(REPOSITORY / "src"))
    with tempfile.TemporaryDirectory(prefix="headrace-") as cache_folder:
        os.environ |= {"HEADRACE_CACHE_DIR": cache_folder, "HEADRACE_REQUIRE_DEVICE": "cuda"}
        os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
        import headrace as hr

        try:
            gpu = hr.device("cuda")
            options.output.parent.mkdir(parents=True, exist_ok=True)
            file = options.output.open("a", encoding="utf-8")
        except (hr.DeviceError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        with file, redirect_stdout(_Recorded(file)):
            # Python cannot interrupt a wait for a kernel that never ends. This leaves the stack in the file.
            faulthandler.dump_traceback_later(max(deadline - time.monotonic(), 1), exit=True, file=file)
            try:
                return _run(gpu, deadline, skips_tests=options.skip_tests)
            finally:
                faulthandler.cancel_dump_traceback_later()


def _run(gpu: "CudaDevice", deadline: float, *, skips_tests: bool) -> int:
    from benchmarks.gpu.tables import print_tables

    print(f"{gpu.description}; {describe_hardware()}")
    outcomes = set() if skips_tests else run_parity(PARITY_COMMANDS, SHARE_FOR_PARITY * (deadline - time.monotonic()))
    if Outcome.FAILED in outcomes:
        print("error: the parity tests failed, so the GPU's times would mean nothing")
        return 1
    # Each workload is still checked against `cpu`, so unfinished tests need not cost the figures.
    has_agreed = print_tables(gpu, deadline=deadline)
    return 0 if has_agreed and Outcome.UNFINISHED not in outcomes else 1


if __name__ == "__main__":
    sys.exit(main())
