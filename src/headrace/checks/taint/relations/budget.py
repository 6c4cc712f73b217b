"""Bounds the work of one question, in steps and not in time, so that the answer is the same on every machine."""

_STEPS_IN_ALL = 30_000
_FEWEST_STEPS = 100
"""Questions share the steps equally, but each gets this many. So the cost is linear in the size of the program."""
_MOST_STEPS = 10_000
_EXTENSION = 8
"""A question that has come upon something gets this many times its steps again."""
_DEEPEST = 60
"""This keeps clear of Python's limit on recursion."""


class OutOfStepsError(Exception):
    """The question is left unanswered. What was worked out for it stays valid."""


class Budget:
    def __init__(self) -> None:
        self._left = self._reserve = self._depth = 0

    def renew(self, question_count: int) -> None:
        """Starts one of that many questions."""
        self._left, self._depth = min(max(_STEPS_IN_ALL // max(question_count, 1), _FEWEST_STEPS), _MOST_STEPS), 0
        self._reserve = _EXTENSION * self._left

    def extend(self) -> None:
        self._left, self._reserve = self._left + self._reserve, 0

    @property
    def is_spent(self) -> bool:
        return self._left < 0

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0 or self._depth > _DEEPEST:
            raise OutOfStepsError

    def __enter__(self) -> None:
        """A step that may ask for others."""
        self.spend()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
