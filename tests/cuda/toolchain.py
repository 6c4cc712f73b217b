"""CUDA C++ as a shared library for this CPU, and a stand-in for NVRTC whose cubins are such libraries."""

import ctypes
import functools
import hashlib
import re
import subprocess
import tempfile
import threading
from pathlib import Path

from headrace.backends.cache import cached
from headrace.backends.cuda.source import ENTRY

ORDERS = ("ascending", "descending", "shuffled")

_HERE = Path(__file__).parent
_BUILTINS, _FIBERS = (_HERE / "builtins.h").read_text(), (_HERE / "fibers.cpp").read_text()
_DIGEST = hashlib.sha256((_BUILTINS + _FIBERS + Path(__file__).read_text()).encode()).hexdigest()
_FLAGS = ["-O1", "-shared", "-fPIC", "-pipe", "-fno-exceptions", "-ffp-contract=off", "-fno-math-errno"]
# Without this, g++ turns `0.0f - (float)flag` into a negation, which gives -0.
_FLAGS += ["-frounding-math"]
# A fuzzer loads more libraries than a process could map at the usual five segments each.
_KERNEL_FLAGS = ["-nostdlib", "-lgcc", "-lm", "-s", "-Wl,-z,noseparate-code,-z,norelro"]
_ITEM_BYTES = {"u8": 1, "u32": 4, "i32": 4, "f32": 4, "u64": 8, "i64": 8, "f64": 8}

_running = threading.Lock()


def _build(text, *flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "library.so")
        command = ["g++", *_FLAGS, "-x", "c++", "-", "-o", path, *flags]
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        assert not done.returncode, done.stderr
        return path.read_bytes()


@functools.cache
def _load(image):
    with tempfile.NamedTemporaryFile(prefix=hashlib.sha256(image).hexdigest()) as file:
        file.write(image)
        file.flush()
        return ctypes.CDLL(file.name)


@functools.cache
def _scheduler():
    run_grid = _load(cached(["fibers", _DIGEST], lambda: _build(_FIBERS))).run_grid
    run_grid.restype = ctypes.c_bool
    return run_grid


def build_kernel(source):
    fields = re.search(r"struct Launch \{(.*?)\}", source, re.DOTALL)[1]
    item_bytes = [_ITEM_BYTES[kind] if star else 0 for kind, star in re.findall(r"(\w+)(\*?) \w+;", fields)]
    block_limit = re.search(r"__launch_bounds__\((\d+)\)", source)[1]
    exports = f"""
    static_assert(sizeof(Launch) == {8 * len(item_bytes)});
    extern "C" const char item_bytes[] = "{"".join(map(str, item_bytes))}";
    extern "C" const unsigned block_limit = {block_limit};
    extern "C" void run_thread(const Launch* launch, unsigned thread) {{ threadIdx.x = thread; {ENTRY}(*launch); }}
    """
    return _build(_BUILTINS + source + exports, *_KERNEL_FLAGS)


class LoadedKernel:
    def __init__(self, image):
        self._library = _load(image)
        self.block_limit = ctypes.c_uint.in_dll(self._library, "block_limit").value
        layout = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(self._library, "item_bytes")))
        self.item_bytes = [int(digit) for digit in layout.decode()]
        """For each word of the parameter: the size of what it points to, or 0."""

    def run(self, parameter, blocks, threads, order):
        """False if a barrier diverged."""
        library = self._library
        with _running:
            return _scheduler()(
                library.start_block, library.run_thread, parameter, blocks, threads, ORDERS.index(order)
            )


class HostNvrtc:
    """The real NVRTC compiles each source too, so whatever runs here is known to compile for a GPU."""

    def __init__(self, real):
        self._real = real
        self._sources, self._images = {}, {}

    def __getattr__(self, name):
        return getattr(self._real, name)

    def nvrtcVersion(self):
        # The version is in the cache key, so a real GPU never gets these images.
        return (*self._real.nvrtcVersion(), _DIGEST)

    def nvrtcCreateProgram(self, source, *arguments):
        status, unit = self._real.nvrtcCreateProgram(source, *arguments)
        self._sources[int(unit)] = source.decode()
        return status, unit

    def nvrtcGetCUBINSize(self, unit):
        status, size = self._real.nvrtcGetCUBINSize(unit)
        assert size, "there is no cubin for a virtual architecture"
        image = self._images[int(unit)] = build_kernel(self._sources.pop(int(unit)))
        return status, len(image)

    def nvrtcGetCUBIN(self, unit, out):
        memoryview(out)[:] = self._images.pop(int(unit))
        return (self._real.nvrtcResult.NVRTC_SUCCESS,)
