"""`headrace demo`."""

from headrace.cli.options import DeviceOption
from headrace.cli.streams import exit_on_failure, write_result
from headrace.report import borrows


def demo(device: DeviceOption = None) -> None:
    """Borrow-check a small example crate. Needs no compiler."""
    with exit_on_failure():
        from headrace.rust import example

        write_result(
            f"{example.source()}\nHeadrace's verdict, from the facts that rustc dumped for this crate:\n\n", None
        )
        write_result(borrows.as_text(example.check_example(device=device)), None)
