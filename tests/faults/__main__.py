"""Gives a reader damaged input under a memory cap; prints the seed of each crash, hang or unclear error."""

import argparse
import contextlib
import faulthandler
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

from tests.faults.mutations import KINDS, READERS
from tests.faults.samples import write_samples

# Devices never unload code.
_MUTANTS_PER_PROCESS = 5000
_GOOD = ("read", "refused")


def _work(cases, seeds, folder, mebibytes, results):
    """Sends the outcome of each seed, and what there is to say about it."""
    # A group of its own lets the parent end the children of a hung reader too.
    os.setpgid(0, 0)
    os.chdir(folder)
    resource.setrlimit(resource.RLIMIT_DATA, (mebibytes << 20, mebibytes << 20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(sys.__stderr__)
    faulthandler.register(signal.SIGTERM, sys.__stderr__, chain=True)
    warnings.simplefilter("error")
    for seed in seeds:
        try:
            results.send((cases[seed % len(cases)](Random(seed)), ""))
        except Exception as error:
            outcome = "out of memory" if isinstance(error, MemoryError) else "traceback"
            results.send((outcome, "".join(traceback.format_exception(error, limit=-6))[-3000:]))
            return


def _in_one_process(cases, seeds, *, mebibytes, seconds):
    """Stops at the first fault, which may have left the process or its files in any state."""
    context = multiprocessing.get_context("fork")
    received, sent = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder, received:
        shutil.copytree(".", folder, dirs_exist_ok=True)
        process = context.Process(target=_work, args=(cases, seeds, folder, mebibytes, sent))
        process.start()
        sent.close()
        try:
            for seed in seeds:
                if not received.poll(seconds):
                    process.terminate()
                    process.join(5)
                    outcome, detail = "hang", f"no answer in {seconds} s"
                else:
                    try:
                        outcome, detail = received.recv()
                    except EOFError:
                        process.join()
                        outcome, detail = "crash", f"the process ended with {process.exitcode}"
                yield seed, outcome, detail
                if outcome not in _GOOD:
                    return
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.join()


def outcomes(cases, seeds, **limits):
    """Each seed with its outcome and the details of a fault. The cases take turns, on copies of the working folder."""
    while seeds:
        for result in _in_one_process(cases, seeds[:_MUTANTS_PER_PROCESS], **limits):
            seeds = seeds[1:]
            yield result


def _options():
    parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
    add = parser.add_argument
    add("--reader", nargs="+", choices=READERS, default=list(READERS), help="default: each in turn")
    add("--minutes", type=float, default=20, help="for each reader (default: %(default)s)")
    add("--seed", type=int, default=0, help="the first mutant's; the rest count up from it")
    add("--count", type=int, default=10**9, help="stop after this many mutants of a reader")
    add("--memory", type=int, default=2048, metavar="MIB", help="the cap on a process's data (default: %(default)s)")
    add("--seconds", type=float, default=60, help="the limit for one mutant (default: %(default)s)")
    return parser.parse_args()


def _processor_seconds():
    return sum(os.times()[:4])


def _failed_seeds(reader, options):
    kinds, failed = READERS[reader], []
    counts = {kind: Counter() for kind in kinds}
    prepared = {kind: KINDS[kind](None) for kind in counts}
    cases = [prepared[kind] for kind in kinds]
    seeds = range(options.seed, options.seed + options.count)
    start, processor_start = time.monotonic(), _processor_seconds()
    with contextlib.closing(outcomes(cases, seeds, mebibytes=options.memory, seconds=options.seconds)) as results:
        for seed, outcome, detail in results:
            kind = kinds[seed % len(kinds)]
            counts[kind][outcome] += 1
            if outcome not in _GOOD:
                failed.append(seed)
                print(f"{reader}, seed {seed} ({kind}): {outcome}\n{detail}", flush=True)
            if time.monotonic() - start >= 60 * options.minutes:
                break
    total = sum(each.total() for each in counts.values())
    wall, processor = (time.monotonic() - start) / 60, (_processor_seconds() - processor_start) / 60
    print(f"{reader}: {total:,} mutants in {wall:.1f} minutes ({processor:.1f} of CPU); failed: {failed or 'none'}")
    for kind, count in counts.items():
        print(f"  {kind}:", ", ".join(f"{number:,} {outcome}" for outcome, number in count.most_common()), flush=True)
    return failed


def main():
    options, failed = _options(), []
    for reader in options.reader:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_samples(Path())
            failed += _failed_seeds(reader, options)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
