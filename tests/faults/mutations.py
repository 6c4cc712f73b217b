"""Seeded damage to our own samples, taken through whole commands. `make mutate` is the long run."""

import contextlib
import json
import re
import shutil
import struct
import subprocess
import tomllib
from functools import partial
from pathlib import Path
from unittest import mock

import headrace as hr
from headrace import cli, ir
from headrace.checks.queries import C_EXAMPLES, example_text
from headrace.llvm.bitcode.bitstream import WRAPPER_MAGIC
from tests.cli.running import run
from tests.faults.records import damaged_records
from tests.faults.samples import write_files
from tests.ir.test_json import SAMPLE
from tests.llvm.test_bitcode_damage import is_refused
from tests.relations.random_programs import generate
from tests.rust.facts import dump
from tests.tools import require_tool

TESTS = Path(__file__).parents[1]
SOURCE = Path(hr.__file__).parent
STORED = TESTS / "release/stored/1"
PROGRAM_FOLDERS = ["checks/programs", "checks/slices", "checks/tainted", "checks/facts/programs", "languages/programs"]
RUST_SAMPLES = [*sorted(TESTS.glob("rust/programs/diagnostics/*.rs")), *sorted(TESTS.glob("rust/programs/*.rs"))]
ODD_NUMBERS = [b"0", b"1", b"255", b"65536", b"999999999", b"2147483648", b"4294967295", b"9" * 19, b"9" * 5000]
ODD_TEXT = [b"", b"\0", b"\xff", b"\r", b"\n", b"\t", b'"', b"\\", b"-", b"(" * 3000, b"[" * 3000, "é".encode()]
ODD_CELLS = [
    *(b"-1", b"-2147483649", b"4294967296", b"+1", b"1e9", b"0x", b"0b2", b"1.5", b" 1", b"()", b'""', b"a" * 70_000),
    *(b"\xef\xbb\xbf", b"\xed\xa0\x80", b"\xf0\x9f", b"\x1b[2J", "\u0663\u00b2\u2028".encode()),
]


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


def damaged_rows(content, random, others=()):
    """Changes whole cells and rows. `others` are files to take some from."""
    rows = [line.split(b"\t") for line in content.splitlines()]
    foreign = [line.split(b"\t") for other in others for line in other.splitlines()] or [[b"0"]]
    for _ in range(random.choice([1, 1, 2, 8])):
        row, other = random.choice(rows or [[b""]]), random.choice(rows or foreign)
        column, at = random.randrange(len(row)), random.randint(0, len(rows))
        match random.randrange(16):
            case 0:
                row[column] = random.choice([*ODD_CELLS, *ODD_NUMBERS, *ODD_TEXT])
            case 1:
                rows.insert(at, random.choice([list(random.choice(foreign)), [*row, row[0]], row[1:] or [b""]]))
            case 2:
                row[column] = random.choice(random.choice(foreign))
            case 3:
                row.reverse()
            case 4:
                random.shuffle(rows)
            case 5 | 6:
                del rows[at : at + random.choice([1, 5, len(rows)])]
            case 7:
                rows[at:at] = [list(row) for _ in range(random.choice([1, 70, 3000]))]
            case 8 | 9:
                row[column] = re.sub(rb"\d+", random.choice(ODD_NUMBERS[:-1]), row[column], count=random.choice([0, 1]))
            case _:
                row[column] = other[column % len(other)]
    ending = random.choice([b"\n"] * 20 + [b"\r\n"])
    return ending.join(map(b"\t".join, rows)) + ending * (bool(rows) and random.random() < 0.9)


def damaged_table(content, random, others=()):
    if random.random() < 0.7:
        return damaged_rows(content, random, others)
    return random.choice([damaged_text, damaged_text, damaged_bits])(content or b"\n", random)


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
    """The command line turns every exception into status 2, so those that it did not mean are raised again."""
    with mock.patch.object(cli, "describe", wraps=cli.describe) as describe:
        done = run(*command, f"--format={form}")
    for (error,), _ in describe.call_args_list:
        if not isinstance(error, hr.InputError | hr.LimitError):
            raise error
        assert len(str(error)) < 5000, f"too long to read: {str(error)[:300]}"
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


def rustc_facts(count):
    bodies = rust_bodies(count)

    def case(random):
        body, _ = random.choice(bodies)
        files = sorted(body.iterdir())
        damage = partial(damaged_table, others=[random.choice(files).read_bytes()])
        with damaged(random.sample(files, random.choice([1, 1, 2, 4])), damage, random):
            return borrowck(body, random)

    return case


TABLES = {
    "edge.facts": "".join(f"{node}\t{node * 7 % 40 - 3}\n" for node in range(40)),
    "name.facts": "".join(f"{node}\tnode é{node % 9}\t{node**6}\n" for node in range(40)),
    "pairs.csv": "left::right\na::1\nb c::-2\n::3\n",
    "word.facts": 'one\n\n"two"\n日本\n12\n',
    "flag.facts": "()\n",
}
RULES_ON_TABLES = """
.decl edge(source: number, target: number)
.decl name(node: number, text: symbol, size: unsigned)
.decl pair(left: symbol, right: number)
.decl word(text: symbol)
.decl flag()
.input edge, name, word, flag
.input pair(filename="pairs.csv", delimiter="::", headers=true)
.decl path(source: number, target: number)
.decl label(text: symbol, length: number)
.decl total(node: number, size: unsigned)
.output path, label, total, pair, name
path(x, y) :- edge(x, y), flag().
path(x, z) :- path(x, y), edge(y, z), !pair(_, z).
label(cat(text, substr(other, 1, 2)), strlen(text)) :- word(text), name(3, other, _).
label(text, to_number(text)) :- word(text), match("[0-9]+", text).
total(x, size) :- edge(x, _), size = sum each : { path(x, y), name(y, _, each) }.
"""


def query(rules, *inputs, random):
    """Rules may well have no end, and then the budget is what stops them."""
    form = random.choice(["text", "json", "sarif"])
    options = random.choice([[], [], ["--output-dir=results"], ["--profile"]])
    return outcome("query", rules, *inputs, "--memory-budget=64", *options, form=form)


def query_facts(_):
    contents = {name: text.encode() for name, text in TABLES.items()}
    write_files(Path("tables"), contents)
    Path("tables.dl").write_text(RULES_ON_TABLES)

    def case(random):
        files = [Path("tables", name) for name in random.sample(list(TABLES), random.choice([1, 1, 2]))]
        with damaged(files, partial(damaged_table, others=contents.values()), random):
            return query("tables.dl", "--facts=tables", random=random)

    return case


def mir(count):
    bodies = rust_bodies(count)

    def case(random):
        body, dumped = random.choice(bodies)
        with damaged([dumped], damaged_text, random):
            return borrowck(body, random)

    return case


def programs(count):
    """Copies in the working directory, so that a seed gives the same mutant in every checkout."""
    found = [Path("admin.c")]
    for folder in PROGRAM_FOLDERS if count != 1 else ():
        shutil.copytree(TESTS / folder, folder, dirs_exist_ok=True)
        found += sorted(each for each in Path(folder).iterdir() if each.suffix == ".c" or each.stem == "calls")
    return found[:count]


def compiled(source, level="0", suffix=".bc"):
    unit = source.with_name(f"{source.name}-{level}{suffix}")
    if source.suffix == ".rs":
        command = [require_tool("rustc"), "--edition=2021", "-Awarnings", f"-Copt-level={level}", "-Ccodegen-units=1"]
        command += [f"--emit=llvm-{'ir' if suffix == '.ll' else 'bc'}", f"--remap-path-prefix={Path.cwd()}=."]
    else:
        command = [require_tool("clang-19"), "-S" if suffix == ".ll" else "-c", "-w", "-emit-llvm", f"-O{level}"]
        command += ["-fdebug-compilation-dir=."]
    if not unit.exists():
        subprocess.run([*command, "-g", source, "-o", unit], check=True)
    return unit


def llvm(count, suffix, damage):
    units = {compiled(source, level, suffix): source for source in programs(count) for level in "02"}

    def case(random):
        unit = random.choice(list(units))
        source = units[unit]
        lines = [
            number for number, line in enumerate(source.read_text().split("\n"), 1) if re.match(r" +\w.*[=(]", line)
        ]
        at = f"--at={source.name}:{random.choice(lines)}"
        with damaged([unit], damage, random):
            if outcome("callgraph", unit, form=random.choice(["text", "json", "dot", "html"])) == "refused":
                return "refused"
            if random.random() < 0.7:
                outcome("taint", unit, form=random.choice(["text", "json", "sarif", "html"]))
            else:
                outcome("slice", unit, at, *random.choice([[], ["--forward"]]), form=random.choice(["text", "json"]))
            return "read"

    return case


def loading(count):
    """Reading and linking alone are some thirty times as fast as the commands, on the small units of C."""
    units = [
        compiled(source, level).read_bytes() for source in programs(count) if source.suffix == ".c" for level in "02"
    ]

    def case(random):
        damage = random.choice([damaged_bits, damaged_records, damaged_records])
        return "refused" if is_refused(damage(random.choice(units), random)) else "read"

    return case


def damaged_container(content, random):
    """Aims at the headers, which are a small part of an archive."""
    ends = [found.end() for found in re.finditer(rb"[\d ]{10}`\n", content)] or [20]
    end = random.choice(ends)
    start, end = max(end - 68, 0), end + random.choice([0, 0, 24])
    part = content[start:end]
    changed = random.choice([damaged_bits, damaged_text])(part, random)
    if random.random() < 0.8:
        changed = changed.ljust(len(part))[: len(part)]
    return content[:start] + changed + content[end:] * (random.random() < 0.95)


def containers(_):
    """Archives in each form, and an object in Apple's wrapper. They are linked with a sound unit."""
    main = compiled(Path("admin.c"))
    Path("a_member_with_a_long_name.c").write_text("int member(int *count) { return ++*count; }")
    Path("other.c").write_text("int total; int member(int *); int other(void) { return member(&total); }")
    members = [compiled(Path("a_member_with_a_long_name.c")), compiled(Path("other.c"))]
    Path("notes.txt").write_text("no bitcode")
    archives = {"gnu.a": "--format=gnu", "bsd.a": "--format=bsd", "windows.lib": "--format=coff", "thin.a": "--thin"}
    for name, form in archives.items():
        subprocess.run([require_tool("llvm-ar-19"), form, "rcD", name, *members, "notes.txt"], check=True)
    content = members[0].read_bytes()
    Path("wrapped.o").write_bytes(WRAPPER_MAGIC + struct.pack("<4I", 0, 20, len(content), 7) + content)

    def case(random):
        path = Path(random.choice([*archives, "wrapped.o"]))
        with damaged([path], random.choice([damaged_container] * 3 + [damaged_bits]), random):
            inputs = random.choice([[path], [main, path], [main, path, "--keep-going"]])
            return outcome("callgraph", *inputs, form=random.choice(["text", "json"]))

    return case


DATALOG_TOKEN = rb'"[^"\n]*"|\.?[A-Za-z_]\w*|\d+|:-|[!<>]=|\S'
DATALOG_WORDS = rb"""
    _ ! ( ) { } [ ] , ; . : = != < - ^ / % @ $ | <: :- nil true false count sum min max mean as cat ord strlen substr
    to_number to_string match contains range autoinc() band bshl lnot number unsigned symbol float eqrel inline brie
    choice-domain .decl .type .input .output .printsize .plan .once .include #include /* // "" "\\" "(" "rules.dl" "."
    -2147483648 4294967295u 0x 1.5
""".split()


def damaged_rules(content, random, others):
    """Most changes put a token or a statement where another of its kind stood."""
    content = re.sub(rb"(?m)^\s*//.*\n", b"", content)
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        atom, variable = rb"\w+\([^()]*\)", rb"(?<=[(, ])[a-z]\w*(?=[,) ])"
        kinds = [DATALOG_TOKEN, atom, variable, variable, rb"\w+(?=\()", rb"\b\d+", rb'"[^"\n]*"', rb"(?m)^.+\n"]
        kind = random.choice(kinds)
        if not (pieces := list(re.finditer(kind, content))):
            continue
        index = random.randrange(len(pieces))
        piece, near = pieces[index], random.choice(pieces[max(index - 4, 0) : index + 5])[0]
        old, word, times = piece[0], random.choice(DATALOG_WORDS), random.choice([1, 1, 1, 2, 12, 70, 1500])
        changes = [near, near, random.choice(re.findall(kind, random.choice(others)) or [b""]), b"", word]
        if kind == atom:
            changes += [
                b"!" * times + old,
                old + (b", " + near) * times,
                b", ".join([b"(%b; %b)" % (old, near)] * times),
            ]
        elif kind == rb"(?m)^.+\n":
            changes += [old * times, old + near]
        else:
            operator = random.choice([b" + ", b" * ", b" / ", b" ^ ", b" bshl ", b", "])
            opening = random.choice([b"(", b"-(", b"max(0, ", b'cat("a", ', b"strlen(", b"count : { x = "])
            closing = b" }" if b"{" in opening else b")"
            changes += [b"_", old + (operator + near) * times, opening * times + old + closing * times]
            changes += [random.choice(ODD_NUMBERS)] * old.isdigit()
        content = content[: piece.start()] + random.choice(changes) + content[piece.end() :]
    return random.choice([damaged_text, damaged_bits])(content, random) if random.random() < 0.1 else content


def datalog(count):
    write_files(Path("tables"), {name: text.encode() for name, text in TABLES.items()})
    samples = [(RULES_ON_TABLES, ["--facts=tables"])]
    for seed in range(12)[: count and count - 1]:
        made = generate(seed)
        rows = {name: ["\t".join(map(str, row)) or "()" for row in rows] for name, rows in made.inputs.items()}
        files = {f"{name}.facts": "".join(f"{row}\n" for row in each).encode() for name, each in rows.items()}
        write_files(Path(f"tables{seed}"), files)
        samples.append((made.text, [f"--facts=tables{seed}"]))
    for source in programs(count):
        if source.stem in C_EXAMPLES:
            samples.append((example_text(source.stem), [compiled(source)]))
    others = [text.encode() for text, _ in samples]

    def case(random):
        text, inputs = random.choice(samples)
        Path("rules.dl").write_bytes(damaged_rules(text.encode(), random, others))
        Path("including.dl").write_text('.include "rules.dl"\n')
        return query(random.choice(["rules.dl"] * 9 + ["including.dl"]), *inputs, random=random)

    return case


ODD_VALUES = [
    *(b"true", b"0", b"-1", b"1.0", b"nan", b"0x" + b"f" * 5000, b"1979-05-27", b"[]", b"[[]]", b"[1]", b"{}", b'""'),
    *(b'[""]', b'["\\u0000"]', b'"\\n"', b"{a.b = 1}", b"[" * 200 + b"]" * 200, b'["' + b"a:" * 20_000 + b' "]'),
]
EFFECT_OPERANDS = b"""
    arg0 arg1 arg2 arg7 arg99 new library unknown rest nothing derived text virtual result word hidden.x state.x
    0 1048575
""".split()
EFFECT_FORMS = b"""
    inside(%b) inside(%b,arg1) load(%b) contents(%b) onward(%b) symbol(%b) call(%b) call_now(arg0,%b) %b+1 %b+1048575
    %b*arg2 *%b %b...
""".split()


def damaged_toml(content, random, others):
    """Keeps the syntax of TOML, and mostly that of what its strings say."""
    for _ in range(random.choice([1, 1, 2, 4])):
        operand, value, names = rb"\b(?:arg\d+|new|result)\b", rb"(?m)(?<= = ).*$", rb"(?m)^functions = .*\n"
        lines, strings = rb"(?m)^\w+ = .*[^\[,\n]\n", rb'"[^"\n]*"'
        kind = random.choice([operand, operand, operand, value, names, names, lines, lines, strings, rb"\[\[\w+\]\]"])
        if not (pieces := list(re.finditer(kind, content))):
            continue
        piece = random.choice(pieces)
        old, other = piece[0], random.choice(re.findall(kind, random.choice([content, *others])) or [b""])
        changes = [other]
        if kind == operand:
            changes += [
                b"arg%d" % random.randrange(4),
                random.choice(EFFECT_OPERANDS),
                random.choice(EFFECT_FORMS) % old,
            ]
        elif kind == value:
            changes += [random.choice(ODD_VALUES)] * 3
        elif kind == lines:
            changes += [b"", old + other]
        content = content[: piece.start()] + random.choice(changes) + content[piece.end() :]
    return random.choice([damaged_text, damaged_bits])(content, random) if random.random() < 0.1 else content


def toml_file(count, name, option, built_in):
    """The stored file of that name, with some built-in entries, which are given to the functions of the program."""
    shutil.copy(STORED / "relay.c", "relay.c")
    sources = [Path("relay.c"), *(each for each in programs(count) if each.parent.name == "tainted")]
    units = {compiled(source): re.findall(rb"(\w+)\(", source.read_bytes()) for source in sources}
    stored = (STORED / name).read_bytes()

    def case(random):
        unit = random.choice([next(iter(units)), random.choice(list(units))])

        def functions(_):
            return b'functions = ["%b"]' % b'", "'.join(random.choices(units[unit], k=3))

        entries = random.sample(built_in, random.choice([0, 3, 8]))
        content = b"\n".join([stored, *(re.sub(rb"functions = \[[^\]]*\]", functions, each) for each in entries)])
        Path(name).write_bytes(damaged_toml(content, random, built_in))
        return outcome("taint", unit, f"{option}={name}", form=random.choice(["text", "json", "sarif", "html"]))

    return case


def taint_rules(count):
    text = re.sub(rb"(?m)^#.*\n", b"", (SOURCE / "checks/taint/rules.toml").read_bytes())
    return toml_file(count, "rules.toml", "--rule-file", re.split(rb"(?m)^(?=\[\[)", text)[1:])


def models(count):
    tables = tomllib.loads((SOURCE / "memory/libraries/libc.toml").read_text())["model"]
    entries = [f"[[model]]\nfunctions = []\neffects = {json.dumps(each.get('effects', []))}\n" for each in tables]
    return toml_file(count, "models.toml", "--models", [each.encode() for each in entries])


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


KINDS = {
    "rustc-facts": rustc_facts,
    "query-facts": query_facts,
    "mir": mir,
    "bc": lambda count: llvm(count, ".bc", damaged_bits),
    "records": lambda count: llvm(count, ".bc", damaged_records),
    "ll": lambda count: llvm(count, ".ll", damaged_text),
    "loading": loading,
    "containers": containers,
    "datalog": datalog,
    "taint-rules": taint_rules,
    "models": models,
    "ir-json": ir_json,
}
"""Each prepares that many samples in the working directory, and gives a function from a `Random` to an outcome."""

READERS = {
    "bitcode": ["bc", "ll", *["containers"] * 4, *["records"] * 6, *["loading"] * 188],
    "rules": ["datalog", "datalog", "taint-rules", "models"],
    "facts": ["rustc-facts", "query-facts"],
    "mir": ["mir"],
    "ir-json": ["ir-json"],
}
"""The kinds that take turns. Those that reach furthest for their time get more."""
