"""Small C programs that cross sources, sinks and kinds of flow, each with a clean twin."""

import re
import socket
import subprocess
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.inputs.c_programs import CLANG, DRIVERS
from benchmarks.workspace import run_tool

FLOWS = tomllib.loads(Path(__file__).with_name("taint_flows.toml").read_text(encoding="utf-8"))
INPUT = "4242INPUT"
"""benchmarks/c/taint_probe.h looks for this text, and for its number."""
SOURCES = {
    "argv": "char *in = argv[1];",
    "getenv": 'char *in = getenv("SUITE_INPUT");',
    "fgets": 'char in[64] = ""; fgets(in, sizeof in, stdin);',
    "scanf": 'char in[64] = ""; scanf("%63s", in);',
    "getline": "char *in = NULL; size_t room = 0; getline(&in, &room, stdin);",
    "getchar": 'char in[64] = ""; for (int at = 0, got; at < 63 && (got = getchar()) != EOF; at++) in[at] = got;',
    "fread": 'char in[64] = ""; fread(in, 1, sizeof in - 1, fopen("input.txt", "r"));',
    "recv": "char *in = calloc(64, 1); recv(0, in, 63, 0);",
}
SINKS = {
    "system": ("command-injection", "system(TEXT);"),
    "execv": ("command-injection", '{ char *words[] = {"sh", "-c", TEXT, NULL}; execv("/bin/sh", words); }'),
    "printf": ("format-string", "printf(TEXT);"),
    "syslog": ("format-string", "syslog(LOG_INFO, TEXT);"),
    "open": ("path-traversal", "open(TEXT, O_RDONLY);"),
    "sqlite3_exec": ("sql-injection", "sqlite3_exec(NULL, TEXT, NULL, NULL, NULL);"),
    "strcat": ("unbounded-copy", '{ char small[8] = ""; strcat(small, TEXT); }'),
    "memmove": ("unbounded-copy", "{ char small[8]; memmove(small, SAFE, atoi(TEXT)); }"),
}
_HEADERS = (
    *("ctype", "fcntl", "pthread", "search", "setjmp", "stdarg", "stdint", "stdio", "stdlib", "string"),
    *("sys/socket", "syslog", "unistd", "wchar"),
)
PRELUDE = (
    "#define _GNU_SOURCE\n"
    + "".join(f"#include <{header}.h>\n" for header in _HEADERS)
    + """\
#define SAFE "safe"
struct pair { char *first, *second; };
struct record { char first[64], second[64]; };
int sqlite3_exec(void *database, const char *statement, void *callback, void *context, char **error);
#ifdef PROBE
#include PROBE
#endif
"""
)
_MARK = "/* sink */"
_CHOICE = re.compile(r"<<(.*?)\|(.*?)>>(?!>)")
_SINK = re.compile(r"SINK\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")


@dataclass(frozen=True)
class Case:
    flow: str
    source: str
    sink: str
    is_faulty: bool

    @property
    def name(self) -> str:
        return f"{self.flow}-{self.source}-{self.sink}-{'faulty' if self.is_faulty else 'clean'}"

    @property
    def rule(self) -> str:
        return SINKS[self.sink][0]

    @property
    def files(self) -> dict[str, str]:
        flow = FLOWS[self.flow]
        main = f"int main(int argc, char **argv) {{\n{SOURCES[self.source]}\n{flow['body']}\nreturn 0;\n}}"
        texts = {"main.c": f"{flow.get('top', '')}\n{main}"} | ({"other.c": flow["other"]} if "other" in flow else {})
        return {name: f"{PRELUDE}{self._filled(text)}\n" for name, text in texts.items()}

    def _filled(self, text: str) -> str:
        text = _CHOICE.sub(r"\1" if self.is_faulty else r"\2", text)
        # The probe stands in for the call on this line alone, since a flow may use the same function.
        call = SINKS[self.sink][1].replace(f"{self.sink}(", f"DANGEROUS({self.sink})(")
        definition = "#ifndef PROBE\n#define DANGEROUS(function) function\n#endif\n"
        return definition + _SINK.sub(lambda match: f"\n{call.replace('TEXT', match[1])} {_MARK}\n", text)

    @property
    def sink_place(self) -> tuple[str, int]:
        lines = ((name, *each) for name, text in self.files.items() for each in enumerate(text.splitlines(), 1))
        [place] = [(name, number) for name, number, line in lines if line.endswith(_MARK)]
        return place

    def is_flagged(self, places: Iterable[tuple[str | None, int | None]]) -> bool:
        """Whether the sink is among the files and lines of some findings."""
        return self.sink_place in {(Path(file or "").name, line) for file, line in places}

    def write(self, folder: Path) -> list[Path]:
        (folder / self.name).mkdir(exist_ok=True)
        for name, text in self.files.items():
            (folder / self.name / name).write_text(text, encoding="utf-8")
        return [folder / self.name / name for name in self.files]


def cases(rounds: int = len(SOURCES)) -> Iterator[Case]:
    """In the full count of rounds, each flow meets each source and each sink, and each source meets each sink."""
    for number, (flow, parts) in enumerate(FLOWS.items()):
        sinks = [sink for sink in SINKS if not (parts.get("text_only") and sink == "memmove")]
        for turn in range(number, number + rounds):
            source, sink = list(SOURCES)[turn % len(SOURCES)], sinks[(turn + number // len(SOURCES)) % len(sinks)]
            yield from (Case(flow, source, sink, is_faulty) for is_faulty in (True, False))


def build_with_probe(files: Iterable[Path], program: Path) -> None:
    run_tool(CLANG, "-w", f'-DPROBE="{DRIVERS / "taint_probe.h"}"', *files, "-o", program)


def input_reaches_probe(program: Path, *arguments: str) -> bool:
    """Runs a program from `build_with_probe`, with the input in every place that a source reads."""
    (program.parent / "input.txt").write_text(INPUT)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(INPUT.encode())
        ours.shutdown(socket.SHUT_WR)
        command, variables = [program, INPUT, *arguments], {"SUITE_INPUT": INPUT}
        done = subprocess.run(command, cwd=program.parent, env=variables, stdin=theirs, capture_output=True, check=True)
    return b"probe: reached" in done.stderr
