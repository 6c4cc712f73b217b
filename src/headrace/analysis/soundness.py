"""What an analysis promises, and what remains of it when one result is built from others."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from headrace.errors import InputError

Analysis = TypeVar("Analysis", bound=Callable[..., object])


class Bound(StrEnum):
    EXACT = "exact"
    OVER = "over"
    """Holds every true fact, and perhaps more."""
    UNDER = "under"
    """Holds only true facts, but perhaps not all."""
    MIXED = "mixed"
    """Promises nothing."""


@dataclass(frozen=True, slots=True)
class Soundness:
    bound: Bound
    of: str
    """The facts that the bound is about."""

    def __post_init__(self) -> None:
        if self.bound not in list(Bound):
            raise InputError(f"{self.bound!r} is no bound. Give one of {', '.join(Bound)}.")
        object.__setattr__(self, "bound", Bound(self.bound))

    def built_from(self, *inputs: "Soundness", allow_mixed: bool = False) -> "Soundness":
        """The promise for a result that grows as these inputs grow."""
        for each in inputs:
            if not isinstance(each, Soundness):
                raise InputError(f"A {type(each).__name__} is no `Soundness`. For a result, give its `.soundness`.")
        inexact = [each for each in (self, *inputs) if each.bound != Bound.EXACT]
        bounds = {each.bound for each in inexact}
        bound = Bound.MIXED if len(bounds) > 1 else next(iter(bounds), Bound.EXACT)
        if bound == Bound.MIXED and not allow_mixed:
            raise InputError(
                f"The result would promise nothing, since it joins {' with '.join(map(str, inexact))}. "
                "Give inputs that err the same way, or pass `allow_mixed=True`."
            )
        return Soundness(bound, self.of)

    def complement(self) -> "Soundness":
        """For an input that makes the result shrink as it grows, such as the facts that kill."""
        opposite = {Bound.OVER: Bound.UNDER, Bound.UNDER: Bound.OVER}.get(self.bound, self.bound)
        return Soundness(opposite, f"the absence of {self.of}")

    def __str__(self) -> str:
        wording = {Bound.EXACT: "exactly", Bound.MIXED: "an estimate of"}
        return f"{wording.get(self.bound, f'an {self.bound}-approximation of')} {self.of}"


def declares(bound: Bound, of: str) -> Callable[[Analysis], Analysis]:
    """Gives an analysis the attribute `soundness`: its promise when its inputs are exact."""

    def declare(analysis: Analysis) -> Analysis:
        vars(analysis)["soundness"] = Soundness(bound, of)
        return analysis

    return declare


def declared(analysis: Callable[..., object]) -> Soundness:
    soundness: Soundness = vars(analysis)["soundness"]
    return soundness


def promise(own: Soundness, inputs: Iterable[Soundness], allow_mixed: bool) -> Soundness:
    """`built_from`, for the `soundness=` and `inputs=` of a public function."""
    given = list(inputs) if isinstance(inputs, Iterable) else [inputs]
    if not isinstance(own, Soundness):
        raise InputError(f"`soundness` is {own!r}. Give a `Soundness(bound, of)`.")
    return own.built_from(*given, allow_mixed=allow_mixed)
