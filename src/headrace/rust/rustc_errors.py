"""rustc's own errors. They never become findings: they only tell whether the findings explain its refusal."""

from dataclasses import dataclass
from typing import Any, Self

from headrace.rust.findings import Rule

_CODES: dict[Rule, str] = {
    "loan": "E0373 E0499 E0500 E0501 E0502 E0503 E0505 E0506 E0510 E0515 E0524 E0597 E0626 E0712 E0713 E0716",
    "move": "E0381 E0382",
    "lifetime": "E0521 E0621",
}
_RULE_OF_CODE = {code: rule for rule, codes in _CODES.items() for code in codes.split()}
_UNCODED_LIFETIME_ERRORS = ("lifetime may not live long enough", "captured variable cannot escape")


@dataclass(frozen=True)
class RustcError:
    rule: Rule | None
    """The rule under which we should have a finding for it, if the facts can show such an error."""
    text: str

    @classmethod
    def from_json(cls, diagnostic: dict[str, Any]) -> Self:
        message: str = diagnostic["message"]
        code: str = diagnostic["code"]["code"] if diagnostic["code"] else ""
        rule = "lifetime" if message.startswith(_UNCODED_LIFETIME_ERRORS) else _RULE_OF_CODE.get(code)
        places = [f"{span['file_name']}:{span['line_start']}: " for span in diagnostic["spans"] if span["is_primary"]]
        heading = f"{diagnostic['level']}[{code}]" if code else diagnostic["level"]
        return cls(rule, f"{''.join(places[:1])}{heading}: {message}")
