"""What `check` returns."""

from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING, Literal

from headrace.rust.findings import Finding, Rules
from headrace.rust.queries import Bodies, Body

if TYPE_CHECKING:
    from headrace.rust.explanation import Explanation

Dialect = Literal["rustc", "plain", "mixed"]


@dataclass(frozen=True)
class Stats:
    device: str
    functions: int
    points: int
    loans: int
    dialect: Dialect | None
    """Whether the corrections for rustc's facts applied to all bodies, to none or to some. `None` without bodies."""
    seconds: dict[str, float]
    """Wall time of `load` and `solve`, of `compile` when rustc ran, and of `describe` if something is shown."""
    rules: Rules = "nll"


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    undecided: list[Finding]
    """Places where the facts cannot tell an error from valid code."""
    errors: list[str]
    """Why the check is incomplete. With any of these, a report without findings does not mean clean."""
    warnings: list[str]
    stats: Stats
    nll_only: list[Finding] = field(default_factory=list)
    """With the `polonius` rules: the loan errors of NLL, and so of rustc, that these rules accept."""
    explanations: list["Explanation"] = field(default_factory=list)
    """One for each body that `explain` named."""
    _bodies: InitVar[Bodies | None] = None
    """No field, so that `asdict`, `repr` and `==` pass over the facts."""

    def __post_init__(self, _bodies: Bodies | None) -> None:
        vars(self)["_bodies"] = _bodies or Bodies()

    def body_names(self, *, crate: str | None = None) -> list[str]:
        """Those of all that was checked, or of one crate, spelled as in `Finding.function`."""
        return bodies_of(self).names(crate)

    def body(self, name: str, *, crate: str | None = None) -> Body:
        """For questions about one body. `crate` is needed only if several have a body of that name."""
        return Body(bodies_of(self).facts_of(name, crate))


def bodies_of(report: Report) -> Bodies:
    bodies: Bodies = vars(report)["_bodies"]
    return bodies
