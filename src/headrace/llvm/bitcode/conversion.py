"""Rewrites textual IR and old bitcode as current bitcode, with llvmlite.

LLVM ends its process on some bad input, and trusts the sizes in damaged bitcode. So it runs in a child, which is this
file as a script: it imports nothing of Headrace, and starts quickly.
"""

import subprocess
import sys

_REFUSED = 3
_BASE_SECONDS, _BYTES_PER_SECOND = 60, 100_000
_BASE_MEMORY, _MEMORY_PER_BYTE = 2 << 30, 100


class ConversionError(Exception):
    """Carries LLVM's complaint."""


def convert(content: bytes, *, is_text: bool) -> bytes:
    # Without -P, this folder's `types.py` would hide the standard one.
    command = [sys.executable, "-P", __file__, "text" if is_text else "bitcode"]
    try:
        seconds = _BASE_SECONDS + len(content) / _BYTES_PER_SECOND
        child = subprocess.run(command, input=content, capture_output=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired:
        raise ConversionError("LLVM does not finish reading it") from None
    if child.returncode:
        lines = [line.strip()[:200] for line in child.stderr.decode(errors="replace").splitlines()]
        complaint = next((line for line in lines if line and not line.endswith("parsing error")), "")
        raise ConversionError(complaint.replace("<string>:", "line ") or "LLVM crashes on it")
    return child.stdout


def _main() -> int:
    import llvmlite.binding as llvm

    content = sys.stdin.buffer.read()
    if sys.platform == "linux":
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_DATA)
        wanted = _BASE_MEMORY + _MEMORY_PER_BYTE * len(content)
        resource.setrlimit(resource.RLIMIT_DATA, (wanted if most < 0 else min(wanted, most), most))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        if sys.argv[1] == "text":
            module = llvm.parse_assembly(content.decode("utf-8-sig", errors="replace"))
        else:
            module = llvm.parse_bitcode(content)
        module.verify()
    except (RuntimeError, UnicodeError) as error:
        sys.stderr.buffer.write(str(error).encode())
        return _REFUSED
    sys.stdout.buffer.write(module.as_bitcode())
    return 0


if __name__ == "__main__":
    sys.exit(_main())
