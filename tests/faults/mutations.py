"""Seeded damage to our own samples, taken through whole commands.

For a long run: `python -m tests.faults.mutations READER FIRST_SEED COUNT`.
"""

import contextlib
import faulthandler
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import headrace as hr
from headrace import ir
from tests.cli.running import run
from tests.faults.samples import write_samples
from tests.ir.test_json import SAMPLE
from tests.rust.facts import dump
from tests.tools import require_tool

TESTS = Path(__file__).parents[1]
C_SAMPLES = [Path("admin.c"), *sorted(TESTS.glob("c/programs/*.c")), *sorted(TESTS.glob("c/slices/*.c"))]
RUST_SAMPLES = [*sorted(TESTS.glob("rust/programs/diagnostics/*.rs")), *sorted(TESTS.glob("rust/programs/*.rs"))]
ODD_NUMBERS = [b"0", b"1", b"255", b"65536", b"999999999", b"2147483648", b"4294967295", b"9" * 19, b"9" * 5000]
ODD_TEXT = [b"", b"\0", b"\xff", b"\r", b"\n", b"\t", b'"', b"\\", b"-", b"(" * 3000, b"[" * 3000, "é".encode()]
SECONDS_PER_CASE = 120


def damaged_text(content, random):
    """Mostly in ways that keep the syntax, since those get furthest."""
    for _ in range(random.choice([1, 1, 2, 8])):
        kind = random.choice([rb"\d+", rb"\d+", rb"[A-Za-z_]+", rb"[%@!]\w+", rb"(?m)^.*\n", rb"[^\w\s]"])
        if not (pieces := list(re.finditer(kind, content))):
            continue
        piece = random.choice(pieces)
        context = content[max(piece.start() - random.choice([0, 3, 6]), 0) : piece.start()]
        other = random.choice([each for each in pieces if content.endswith(context, 0, each.start())])[0]
        odd = random.choice(ODD_NUMBERS if piece[0].isdigit() else [b"", piece[0] + other, random.choice(ODD_TEXT)])
        content = content[: piece.start()] + random.choice([other, other, odd]) + content[piece.end() :]
    return content[: random.randrange(len(content) + 1)] if random.random() < 0.03 else content


def damaged_bits(content, random):
    damaged = bytearray(content)
    for _ in range(random.choice([1, 1, 1, 2])):
        damaged[random.randrange(len(content))] ^= 1 << random.randrange(8)
    return bytes(damaged)


@contextlib.contextmanager
def damaged(paths, damage, random):
    intact = {path: path.read_bytes() for path in paths}
    for path, content in intact.items():
        path.write_bytes(damage(content, random))
    try:
        yield
    finally:
        for path, content in intact.items():
            path.write_bytes(content)


def outcome(*command, form):
    """The command line turns every exception into status 2, so its words tell a refusal from a crash."""
    done = run(*command, f"--format={form}")
    assert not re.search("a bug in Headrace|out of memory", done.stderr), done.stderr
    assert (done.exit_code == 2) == bool(re.search("^error: ", done.stderr, re.MULTILINE)), done.stderr
    if form in ("json", "sarif"):
        json.loads(done.stdout)
    return "refused" if done.exit_code == 2 else "read"


def rust_bodies(count):
    """The folder of facts and the MIR of each body."""
    bodies = []
    for source in RUST_SAMPLES[:count]:
        Path(source.stem).mkdir()
        facts, _ = dump(source, Path(source.stem), "-Zdump-mir=nll", "-Zdump-mir-dir=mir")
        bodies += [(facts / mir.name.split(".")[1], mir) for mir in sorted(Path(source.stem).glob("mir/*.nll.0.mir"))]
    return bodies


def borrowck(body, random):
    options = random.choice([[], ["--rules=polonius"], [f"--explain={body.name}"]])
    return outcome(
        "borrowck", body, "--show-undecided", *options, form=random.choice(["text", "json", "sarif", "html"])
    )


def facts(count):
    bodies = rust_bodies(count)

    def case(random):
        body, _ = random.choice(bodies)
        with damaged(random.sample(sorted(body.iterdir()), random.choice([1, 2, 4])), damaged_text, random):
            return borrowck(body, random)

    return case


def mir(count):
    bodies = rust_bodies(count)

    def case(random):
        body, dumped = random.choice(bodies)
        with damaged([dumped], damaged_text, random):
            return borrowck(body, random)

    return case


def llvm(count, suffix, flag, damage):
    units = {
        Path(f"{source.stem}{number}-{level}{suffix}"): (source, level)
        for number, source in enumerate(C_SAMPLES[:count])
        for level in "02"
    }
    for unit, (source, level) in units.items():
        flags = [flag, "-g", "-w", "-emit-llvm", f"-O{level}", "-fdebug-compilation-dir=."]
        subprocess.run([require_tool("clang-19"), *flags, source, "-o", unit], check=True)

    def case(random):
        unit = random.choice(list(units))
        source, _ = units[unit]
        lines = [
            number for number, line in enumerate(source.read_text().split("\n"), 1) if re.match(r" +\w.*[=(]", line)
        ]
        at = f"--at={source.name}:{random.choice(lines)}"
        with damaged([unit], damage, random):
            if outcome("callgraph", unit, form=random.choice(["text", "json", "dot", "html"])) == "refused":
                return "refused"
            if random.random() < 0.5:
                outcome("taint", unit, form=random.choice(["text", "json", "sarif", "html"]))
            else:
                outcome("slice", unit, at, *random.choice([[], ["--forward"]]), form=random.choice(["text", "json"]))
            return "read"

    return case


def ir_json(_):
    def case(random):
        try:
            program = ir.from_json(damaged_text(SAMPLE.encode(), random))
            assert ir.to_json(ir.from_json(text := ir.to_json(program))) == text
            kernel = hr.Kernel(ir.optimize(program))
        except (hr.InputError, hr.LimitError, hr.KernelError):
            return "refused"
        assert all(map(kernel.source, ["ir", "llvm", "cuda", "wgsl"]))
        return "read"

    return case


READERS = {
    "facts": facts,
    "mir": mir,
    "bc": lambda count: llvm(count, ".bc", "-c", damaged_bits),
    "ll": lambda count: llvm(count, ".ll", "-S", damaged_text),
    "ir-json": ir_json,
}
"""Each prepares that many samples in the working directory, and gives a function from a `Random` to an outcome."""


def main(reader, first, count):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_samples(Path())
        case = READERS[reader](None)
        for seed in range(int(first), int(first) + int(count)):
            print(f"seed {seed}", end="\r", flush=True)
            faulthandler.dump_traceback_later(SECONDS_PER_CASE, exit=True)
            try:
                outcomes[case(Random(seed))] += 1
            except Exception as error:
                outcomes["failed"] += 1
                print(f"seed {seed}: {error!r:.300}")
    print(f"{reader}: {dict(outcomes)}")
    return bool(outcomes["failed"])


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(main(*sys.argv[1:]))
