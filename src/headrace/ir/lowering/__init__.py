"""Rewrites a valid program into the part of the IR that back ends implement.

That part has no axes, no `Print` and no `Assert`, and only its entry has local arrays. What a launch must supply in
their place becomes further parameters, with names such as `<log>` that no valid program can have.
"""

from headrace.ir import nodes


def not_lowered(node: nodes.Extent | nodes.Position | nodes.Print | nodes.Assert) -> AssertionError:
    """Ends a back end's `match`. As with `assert_never`, mypy then finds any other case that is missing."""
    return AssertionError(f"a {type(node).__name__} reached a back end")
