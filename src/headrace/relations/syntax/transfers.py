"""What the parameters of `.input` and `.output` mean."""

import os
from collections.abc import Iterable

from headrace.relations.rules import Transfer
from headrace.relations.syntax.statements import Directive


def transfers(directives: Iterable[Directive], kind: str) -> list[Transfer]:
    """The distinct inputs or outputs, in the order of the text."""
    distinct: dict[Transfer, None] = {}
    writers: dict[str, Transfer] = {}
    for directive in directives:
        if directive.kind != kind:
            continue
        transfer = _transfer(directive)
        distinct[transfer] = None
        if kind == "output":
            first = writers.setdefault(os.path.normpath(transfer.file), transfer)
            if first != transfer:
                cause = f"`{first.relation}` is already written to {first.file}"
                raise directive.relation.place.error(cause, "give each output a `filename` of its own.")
    return list(distinct)


def _transfer(directive: Directive) -> Transfer:
    name, is_input = directive.relation.text, directive.kind == "input"
    file, delimiter, has_headers = f"{name}.facts" if is_input else f"{name}.csv", "\t", False
    for key, value in directive.parameters:
        match key.text:
            case "IO":
                # The command's options decide whether outputs are printed or written, so both values mean the same.
                if value != "file" and (is_input or value != "stdout"):
                    cure = "use `IO=file`." if is_input else "use `IO=file` or `IO=stdout`."
                    raise key.place.unsupported(f"`IO={value}` in `.{directive.kind}`", cure)
            case "filename":
                if not value or "\0" in value:
                    raise key.place.error(f"{value!r} is not a file's name", 'give one such as "edges.tsv".')
                file = value
            case "delimiter":
                if not value or "\n" in value or "\r" in value:
                    raise key.place.error(f"{value!r} cannot separate columns", 'give a delimiter such as ",".')
                delimiter = value
            case "headers":
                if value not in ("true", "false"):
                    raise key.place.error(f"`headers` is `{value}`", "give `true` or `false`.")
                has_headers = value == "true"
            case _:
                cure = "remove it. The parameters are `IO`, `filename`, `delimiter` and `headers`."
                raise key.place.unsupported(f"the parameter `{key.text}`", cure)
    return Transfer(name, file, delimiter, has_headers)
