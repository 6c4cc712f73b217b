"""Compiles C and C++ files to bitcode, in parallel and through the cache."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

from headrace.c.compiler import Compiler
from headrace.c.flags import for_language, optimisation_macros
from headrace.c.sources import Source
from headrace.c.unit_cache import Outcome, UnitCache
from headrace.errors import InputError
from headrace.llvm.bitcode.bitstream import MAGIC, WRAPPER_MAGIC
from headrace.processes import as_completed, kill_tree

_BASE_FLAGS = (
    *("-Xclang", "-disable-O0-optnone", "-g", "-gcolumn-info", "-fno-stack-protector", "-fno-sanitize=all"),
    # Calls to memcpy and the like then stay calls, under their own names.
    "-fno-builtin",
    *("-w", "-ferror-limit=3", "-fno-color-diagnostics", "-fno-caret-diagnostics", "-fno-crash-diagnostics"),
    # Errors in a recent clang, which gcc 12 accepts with a warning.
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-pointer-types",
    "-Wno-incompatible-function-pointer-types",
    "-Wno-return-type",
    "-Wno-return-mismatch",
    "-Wno-c++11-narrowing",
    "-Wno-register",
)
_AS_WRITTEN = ("-O0", "-Xclang", "-disable-llvm-passes")
"""Inlining would take functions out of the graph, whether a user's `-O2` asks for it or `always_inline`."""
_ENVIRONMENT = (
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "INCLUDE", "EXTERNAL_INCLUDE", "CCC_OVERRIDE_OPTIONS"),
    *("SDKROOT", "DEVELOPER_DIR", "MACOSX_DEPLOYMENT_TARGET", "IPHONEOS_DEPLOYMENT_TARGET", "NIX_CFLAGS_COMPILE"),
)
_SEARCH_REPORT = re.compile(r"^clang -cc1 version .*?^End of search list\.\r?$", re.M | re.S)
_SEARCHED = re.compile(r'^ignoring \w+ directory "(.*)"\r?$|^ (\S.*?)(?: \(framework directory\))?\r?$', re.M)
KILLED = "The compiler was killed, most likely for lack of memory."
_SIGKILL = 9
_OUT_OF_MEMORY = re.compile(r"LLVM ERROR: out of memory|std::bad_alloc|unable to execute command: Killed")
_REFUSAL = re.compile(r"^(?:[\w.-]+: )?error: (?:unknown|unsupported|invalid) [^'\n]*'([^'\n]+)'(?: in '(.+)')?", re.M)
_DRIVER_ERROR = re.compile(r"^(?:[\w.-]+: )?error: (.+)", re.M)
_MAKE_WORD = re.compile(r"(?:\\[ #]|[^ \r\n])+")


def compile_all(
    compiler: Compiler, sources: Sequence[Source], flags: Sequence[str], progress: Callable[[int, int], None]
) -> list[Outcome]:
    """An outcome for each source. `flags` override ours and the source's own, except that nothing is optimised."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    progress(0, len(sources))
    with tempfile.TemporaryDirectory(prefix="headrace-") as scratch, ThreadPoolExecutor(cores) as pool:
        build = _Build(compiler, flags, Path(scratch))
        try:
            # The longest compile must not be the last to start.
            futures = {
                source: pool.submit(build.outcome, source) for source in sorted(sources, key=_size, reverse=True)
            }
            for done, future in enumerate(as_completed(futures.values()), 1):
                future.result()
                progress(done, len(sources))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            build.stop()
    return [futures[source].result() for source in sources]


class _Build:
    def __init__(self, compiler: Compiler, flags: Sequence[str], scratch: Path) -> None:
        self._compiler = compiler
        self._flags = flags
        self._scratch = scratch
        self._cache = UnitCache()
        environment = [os.environ.get(name, "") for name in _ENVIRONMENT]
        # Only these can hold a relative path.
        place = os.getcwd() if flags or any(environment) else ""
        self._setting = [compiler.identity, place, *environment]
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False

    def outcome(self, source: Source) -> Outcome:
        key = [*self._setting, *self._command(source, source.flags)]
        if outcome := self._cache.fetch(key):
            return outcome
        started_ns = time.time_ns()
        own_flags = list(source.flags)
        outcome, search_path = self._compile(source, own_flags)
        # A database may ask for a CPU, a feature or a standard that only its own compiler knows.
        while refused := _refused(own_flags, outcome.errors):
            own_flags = [flag for flag in own_flags if flag not in refused]
            outcome, search_path = self._compile(source, own_flags)
        _check_given_flags(self._flags, outcome.errors)
        self._cache.store(key, outcome, search_path, started_ns)
        return outcome

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            for process in self._running:
                if process.returncode is None:
                    kill_tree(process.pid)

    def _command(self, source: Source, own_flags: Sequence[str]) -> list[str]:
        # Without -undef, clang 19 expands `linux` and `unix` even in preprocessed text.
        language = *["-undef"] * source.language.endswith("output"), f"-x{source.language}"
        macros = optimisation_macros([*own_flags, *self._flags])
        flags = [*_BASE_FLAGS, *macros, *own_flags, "-U_FORTIFY_SOURCE", *self._flags, *_AS_WRITTEN]
        return [
            *self._compiler.command_with(for_language(flags, is_cxx=source.is_cxx), is_cxx=source.is_cxx),
            f"-fdebug-compilation-dir={source.directory}",
            *("-c", "-emit-llvm", *language, str(source.path)),
        ]

    def _compile(self, source: Source, own_flags: Sequence[str]) -> tuple[Outcome, list[str]]:
        """Also gives the folders that the compiler looks for headers in, whether they exist or not."""
        rule = self._scratch / f"{threading.get_ident()}.d"
        rule.unlink(missing_ok=True)
        reports = "-MD", "-MF", str(rule), "-Xclang", "-v"
        status, bitcode, said = self._run([*self._command(source, own_flags), *reports, "-o", "-"])
        searched = _SEARCHED.findall("\n".join(_SEARCH_REPORT.findall(said)))
        said = os.fsencode(_SEARCH_REPORT.sub("", said)).decode(errors="replace").strip()
        folders = [os.path.join(os.getcwd(), missing or present) for missing, present in searched]
        return self._interpret(source, status, bitcode, said, rule), folders

    def _interpret(self, source: Source, status: int, bitcode: bytes, said: str, rule: Path) -> Outcome:
        if status == 0 and not bitcode.startswith((MAGIC, WRAPPER_MAGIC)):
            cure = "Remove -S or -E, or whichever flag asks for other output."
            raise InputError(f"The compiler gave no bitcode with the flags `{' '.join(self._flags)}`. {cure}")
        # A shell that wraps the compiler adds 128 to the number of the signal.
        if status in (-_SIGKILL, 128 + _SIGKILL) or (status != 0 and _OUT_OF_MEMORY.search(said)):
            return Outcome(b"", KILLED, ())
        if status not in (0, 1):
            return Outcome(b"", f"{said}\nThe compiler ended with status {status}.".strip(), ())
        # There is no rule after a missing header, nor for preprocessed text.
        reads = _prerequisites(rule) if rule.exists() else ()
        if status == 0:
            return Outcome(bitcode, "", reads or (str(source.path),))
        return Outcome(b"", said or "The compiler failed without a message.", reads if _is_located(said) else ())

    def _run(self, command: list[str]) -> tuple[int, bytes, str]:
        # Files instead of pipes, which the children of a killed wrapper script would hold open.
        with tempfile.TemporaryFile(dir=self._scratch) as output, tempfile.TemporaryFile(dir=self._scratch) as errors:
            with self._lock:
                if self._is_stopped:
                    raise CancelledError
                try:
                    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
                except OSError as error:
                    cure = "Check the compiler, or name another in HEADRACE_CLANG."
                    raise InputError(f"{command[0]} cannot be run: {error.strerror}. {cure}") from None
                self._running.add(process)
            status = process.wait()
            with self._lock:
                self._running.remove(process)
            output.seek(0)
            errors.seek(0)
            return status, output.read(), os.fsdecode(errors.read())


def _size(source: Source) -> int:
    return os.path.getsize(source.path) if os.path.isfile(source.path) else 0


def _refused(flags: Sequence[str], errors: str) -> set[str]:
    named = {word for words in _REFUSAL.findall(errors) for word in words if word}
    tunable = [flag for flag in flags if flag.startswith(("-m", "-f", "-std="))]
    return {flag for flag in tunable if named & {flag, flag.partition("=")[0] + "=", flag.partition("=")[2]}}


def _check_given_flags(flags: Sequence[str], errors: str) -> None:
    """A fault in the user's flags would fail every unit, so it is reported once, and no file is blamed."""
    for complaint in _DRIVER_ERROR.findall(errors):
        if any(f"'{flag}'" in complaint for flag in flags) or "multiple output files" in complaint:
            raise InputError(
                f"The compiler refuses the flags `{' '.join(flags)}`: {complaint.strip()}. "
                "Only flags that clang knows go after `--`; inputs and Headrace's own options go before it."
            )


def _is_located(errors: str) -> bool:
    """Whether the fault is in the source, and so will recur, unlike a full disk."""
    return re.search(r":\d+:\d+: error: ", errors) is not None


def _prerequisites(rule: Path) -> tuple[str, ...]:
    """The files that a rule in Make's syntax depends on."""
    text = re.sub(r"\\\r?\n", " ", os.fsdecode(rule.read_bytes())).partition("\n")[0].partition(": ")[2]
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in _MAKE_WORD.findall(text))
    return tuple(dict.fromkeys(os.path.join(os.getcwd(), name) for name in names))
