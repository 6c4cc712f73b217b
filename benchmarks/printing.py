"""Plain-text tables, and figures beside their targets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    subject: str
    figure: str
    goal: str
    met: bool


def at_least(subject: str, figure: float, goal: float, unit: str) -> Target:
    return Target(subject, f"{figure:.{2 if figure < 2 else 1}f}{unit}", f">= {_cell(goal)}{unit}", figure >= goal)


def at_most(subject: str, figure: float, goal: float, unit: str = "") -> Target:
    return Target(subject, f"{round(figure, 2):,g}{unit}", f"<= {goal:,g}{unit}", figure <= goal)


def under(subject: str, figure: float, goal: float, unit: str) -> Target:
    return Target(subject, f"{_cell(figure)}{unit}", f"< {_cell(goal)}{unit}", figure < goal)


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(headings), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}")
    for first, *rest in lines:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ", flush=True)


def start_table(title: str, widths: dict[str, int]) -> Callable[..., None]:
    """For rows that are slow to come. It prints the headings, and gives a function that prints one row at once."""

    def print_row(*row: object) -> None:
        (first, *rest), (first_width, *others) = map(_cell, row), widths.values()
        print(first.ljust(first_width), *map(str.rjust, rest, others), sep="  ", flush=True)

    print(f"\n{title}")
    print_row(*widths)
    print_row(*("-" * width for width in widths.values()))
    return print_row


def print_targets(targets: Iterable[Target]) -> None:
    rows = [(target.subject, target.figure, target.goal, "met" if target.met else "MISSED") for target in targets]
    print_table("Targets", ("subject", "measured", "target", "status"), rows)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
