"""The declared types and relations."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from headrace.errors import InputError
from headrace.relations.rules import Declaration, Type
from headrace.relations.syntax.scanner import refuse_floats
from headrace.relations.syntax.source import Place, suggestion
from headrace.relations.syntax.statements import RelationDeclaration, TypeDeclaration

_Declared = TypeVar("_Declared", TypeDeclaration, RelationDeclaration)


class UnknownRelationError(InputError):
    """A caller that knows the name may have a better cure."""

    def __init__(self, name: str, place: Place, cure: str) -> None:
        super().__init__(str(place.error(f"unknown relation `{name}`", cure)))
        self.name, self.place = name, place


class Schema:
    """A declared type stands for its base type: `number`, `unsigned` or `symbol`."""

    def __init__(
        self,
        types: Iterable[TypeDeclaration],
        relations: Iterable[RelationDeclaration],
        given: Mapping[str, Declaration],
    ) -> None:
        self._bases = {each.value: each for each in Type}
        self._types = _by_name(types)
        for declaration in self._types.values():
            if declaration.name.text in (*Type, "float"):
                raise declaration.name.place.error(f"`{declaration.name.text}` is built in", "choose another name.")
            self._find_base(declaration)
        self.own = {name: self._declaration(each) for name, each in _by_name(relations).items()}
        self.relations = {**given, **self.own}

    def base(self, name: str, place: Place) -> Type:
        if name == "float":
            raise refuse_floats(place)
        if name not in self._bases:
            cure = "use `number`, `unsigned` or `symbol`, or declare it with `.type`."
            raise place.error(f"unknown type `{name}`", suggestion(name, [*self._bases, *self._types], cure))
        return self._bases[name]

    def relation(self, name: str, place: Place) -> Declaration:
        if name not in self.relations:
            cure = suggestion(name, self.relations, f"declare it with `.decl {name}(...)`.")
            raise UnknownRelationError(name, place, cure)
        return self.relations[name]

    def _find_base(self, root: TypeDeclaration) -> None:
        """A type may be declared after its use, so its parts are resolved first, depth first."""
        path = {root.name.text: iter(root.parts)}
        while path:
            name = next(reversed(path))
            part = next(path[name], None)
            if part is None:
                del path[name]
                self._bases[name] = self._common_base(self._types[name])
            elif part.text in path:
                cure = "base it on `number`, `unsigned` or `symbol`."
                raise part.place.error(f"the type `{part.text}` is defined by itself", cure)
            elif part.text in self._types and part.text not in self._bases:
                path[part.text] = iter(self._types[part.text].parts)

    def _common_base(self, declaration: TypeDeclaration) -> Type:
        first, *others = declaration.parts
        base = self.base(first.text, first.place)
        for part in others:
            if (other := self.base(part.text, part.place)) is not base:
                cause = f"`{first.text}` is based on {base}, but `{part.text}` on {other}"
                raise part.place.error(cause, "give the members of a union one base type.")
        return base

    def _declaration(self, written: RelationDeclaration) -> Declaration:
        seen = set()
        for column in written.columns:
            if column.text in seen:
                raise column.place.error(f"two columns are named `{column.text}`", "rename one.")
            seen.add(column.text)
        types = tuple(self.base(each.text, each.place) for each in written.types)
        if written.is_equivalence and (len(types) != 2 or types[0] is not types[1]):
            raise written.name.place.error("an `eqrel` has two columns of one type", "change the columns.")
        return Declaration(written.name.text, tuple(column.text for column in written.columns), types)


def signature(declaration: Declaration) -> str:
    columns = (f"{column}: {type}" for column, type in zip(declaration.columns, declaration.types, strict=True))
    return f"{declaration.name}({', '.join(columns)})"


def _by_name(declarations: Iterable[_Declared]) -> dict[str, _Declared]:
    by_name: dict[str, _Declared] = {}
    for each in declarations:
        if (first := by_name.setdefault(each.name.text, each)) is not each:
            is_included_twice = str(first.name.place) == str(each.name.place) and (
                first.name.place.source is not each.name.place.source
            )
            cure = "start this file with `.once`." if is_included_twice else "remove or rename one of them."
            raise each.name.place.error(f"`{each.name.text}` is already declared at {first.name.place}", cure)
    return by_name
