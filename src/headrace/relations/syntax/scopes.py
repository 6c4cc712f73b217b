"""Decides which variables are an aggregate's own, renames those apart, and checks that every variable is bound."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from headrace.errors import InputError
from headrace.relations.syntax.alternatives import alternatives
from headrace.relations.syntax.tree import Kind, Node, variables, walk

MOST_NESTED_AGGREGATES = 8
"""A witness repeats its aggregate's body, so each level may double a rule."""


def resolve_scopes(head: Node, body: Sequence[Node]) -> tuple[Node, list[Node]]:
    """Afterwards a name means one variable in the whole rule, and each aggregate's body is a list of literals."""
    return _Resolver().resolve(head, body, {}, 0)


def written_name(variable: Node) -> str:
    return variable.text.partition("#")[0]


@dataclass
class _Scope:
    """The body of a rule or of an aggregate."""

    names: Mapping[str, str]
    """From each written name that is visible here to the unique one."""
    bound: set[str]
    """The written names that have a value without the help of a witness."""
    depth: int
    added: list[Node] = field(default_factory=list)
    """The literals that bind witnesses."""


class _Resolver:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)

    def resolve(
        self, result: Node, body: Sequence[Node], outer: Mapping[str, str], depth: int
    ) -> tuple[Node, list[Node]]:
        """`result` is the head of a rule, or the value of an aggregate."""
        own = sorted(_direct_variables([result, *body]) - outer.keys())
        names = {**outer, **{name: self._unique(name) if depth else name for name in own}}
        scope = _Scope(names, _bound_by(body, outer, _direct_variables), depth)
        _check_wildcards(result, body)
        result = self._rename(result, scope)
        body = [self._rename(literal, scope) for literal in body] + scope.added
        _check_bound(result, body, set(outer.values()))
        return result, body

    def _unique(self, name: str) -> str:
        return f"{name}#{next(self._numbers)}"

    def _rename(self, node: Node, scope: _Scope) -> Node:
        if node.kind is Kind.VARIABLE:
            return Node(Kind.VARIABLE, scope.names[node.text], node.place)
        if node.kind is Kind.AGGREGATE:
            return self._aggregate(node, scope)
        return node.with_children([self._rename(child, scope) for child in node.children])

    def _aggregate(self, node: Node, scope: _Scope) -> Node:
        if scope.depth == MOST_NESTED_AGGREGATES:
            cause = f"aggregates are nested more than {MOST_NESTED_AGGREGATES} deep"
            raise node.place.past_limit(cause, "give the inner ones a rule of their own.")
        value, condition = node.children
        choices = alternatives(condition)
        if len(choices) != 1:
            cure = "derive the alternatives into a relation, and aggregate over that."
            raise node.place.error("the body of an aggregate cannot hold a choice (`;`), or `false`", cure)
        body = choices[0]

        # As in Soufflé, a variable of the value hides an outer one of the same name, if the body binds it.
        # A witness is a variable that the body binds, and that the enclosing body uses but does not bind.
        shared = variables([node]) & scope.names.keys()
        candidates = (shared - scope.bound) | _direct_variables([value])
        own = candidates & _bound_by(body, shared - candidates, _direct_variables)
        witnesses = (own & shared) - scope.bound
        outer = {name: scope.names[name] for name in shared - own}

        inner_value, inner_body = self.resolve(value, body, outer, scope.depth + 1)
        aggregate = node.with_children([inner_value, *inner_body])
        if not witnesses:
            return aggregate
        if node.text not in ("min", "max"):
            raise _escaping_variable(node, witnesses)

        # The witnesses take their values from a second copy of the body, where its value equals the result.
        outer |= {name: scope.names[name] for name in witnesses}
        copied_value, copied_body = self.resolve(value, body, outer, scope.depth + 1)
        result = Node(Kind.VARIABLE, self._unique(node.text), node.place)
        scope.added += copied_body
        scope.added += [Node(Kind.COMPARISON, "=", node.place, (result, each)) for each in (aggregate, copied_value)]
        return result


def _direct_variables(nodes: Iterable[Node]) -> set[str]:
    return variables(nodes, into_aggregates=False)


def _bound_by(body: Iterable[Node], given: Iterable[str], needs: Callable[[list[Node]], set[str]]) -> set[str]:
    """An atom binds the variables that are its arguments. `x = e` binds `x` once all that `e` needs is bound."""
    ready = list(given)
    waiting: dict[str, list[tuple[str, set[str]]]] = defaultdict(list)
    for literal in body:
        if literal.kind is Kind.ATOM:
            ready += [each.text for each in literal.children if each.kind is Kind.VARIABLE]
        elif literal.kind is Kind.COMPARISON and literal.text == "=":
            for target, source in itertools.permutations(literal.children):
                if target.kind is Kind.VARIABLE:
                    missing = needs([source])
                    if not missing:
                        ready.append(target.text)
                    for name in missing:
                        waiting[name].append((target.text, missing))
    bound = set()
    while ready:
        name = ready.pop()
        bound.add(name)
        for target_name, missing in waiting.pop(name, ()):
            missing.remove(name)
            if not missing:
                ready.append(target_name)
    return bound


def _check_bound(result: Node, body: Sequence[Node], outer: set[str]) -> None:
    visible = outer | _direct_variables([result, *body])
    unbound = visible - _bound_by(body, outer, lambda nodes: variables(nodes) & visible)
    if not unbound:
        return
    uses = [node for node in walk([result, *body]) if node.kind is Kind.VARIABLE and node.text in unbound]
    # The target of an equation is unbound only because something else is, so that is the better one to report.
    equations = [literal for literal in body if literal.kind is Kind.COMPARISON and literal.text == "="]
    targets = {each.children[0].text for each in equations if each.children[0].kind is Kind.VARIABLE}
    use = next((each for each in uses if each.text not in targets), uses[0])
    name = written_name(use)
    cure = f"make `{name}` an argument of an atom that is not negated, or give it a value with `{name} = ...`."
    if any(literal.kind is Kind.NOT and use in literal.children[0].children for literal in body):
        cure = f"write `_` if any value will do. Otherwise {cure}"
    elif not body and result.kind is Kind.ATOM:
        cure = f'a fact holds only constants. If this is a symbol, write `"{name}"`.'
    raise use.place.error(f"nothing binds the variable `{name}`", cure)


def _check_wildcards(result: Node, body: Sequence[Node]) -> None:
    arguments = {each for atom in walk(body, into_aggregates=False) if atom.kind is Kind.ATOM for each in atom.children}
    for node in walk([result, *body], into_aggregates=False):
        if node.kind is Kind.WILDCARD and node not in arguments:
            raise node.place.error("`_` can only be an argument of an atom in a body", "use a variable or a constant.")


def _escaping_variable(aggregate: Node, names: set[str]) -> InputError:
    use = next(node for node in walk([aggregate]) if node.kind is Kind.VARIABLE and node.text in names)
    cause = f"`{use.text}` is used outside this `{aggregate.text}`, where nothing binds it"
    return use.place.error(cause, f"to group by `{use.text}`, bind it with an atom outside the aggregate.")
