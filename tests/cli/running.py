import io
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

from headrace import cli


def run(*arguments):
    """Runs the command line in this process."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            status = cli.run(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return SimpleNamespace(
        exit_code=status, stdout=stdout.buffer.getvalue().decode(), stderr=stderr.buffer.getvalue().decode()
    )
