"""Requires-Dist lines. Importing `packaging` would cost as much as reading the whole of PyTorch."""

import re
from collections.abc import Mapping
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

from gpudoctor.snapshot.environment import package_name
from gpudoctor.versions import numbers

_LINE = re.compile(r"([A-Za-z0-9][\w.-]*) *(\[[^\]]*\])? *\(?([^;()]*)\)? *(?:;(.*))?")
_COMPARISON = re.compile(r"""(\w+) *(==|!=|<=|>=|<|>) *["']([^"']*)["']""")
_OPERATORS = {"==": eq, "!=": ne, "<=": le, ">=": ge, "<": lt, ">": gt}


class Requirement(NamedTuple):
    name: str
    extras: str  # "[cublas,cudart]"
    specifier: str
    marker: str

    def __str__(self) -> str:
        return f"{self.name}{self.extras}{self.specifier}"

    @property
    def floor(self) -> str | None:
        """The lowest version that it admits."""
        match = re.search(r"(?:==|>=|~=)(\d+(?:\.\d+)*)", self.specifier)
        return match[1] if match else None

    def applies(self, variables: Mapping[str, str]) -> bool:
        """Evaluates the marker. One in a form that wheels of GPU packages do not use counts as false."""
        text = _COMPARISON.sub(lambda match: str(int(_compare(variables, *match.groups()))), self.marker)
        count = 1
        while count:
            text, count = re.subn(r"\(([^()]*)\)", lambda match: str(int(_truth(match[1]))), text)
        return not self.marker or _truth(text)


def parse_requirement(line: str) -> Requirement | None:
    match = _LINE.fullmatch(line.strip())
    if not match:
        return None
    name, extras, specifier, marker = match.groups("")
    specifier = "" if specifier.startswith("@") else specifier.replace(" ", "")
    return Requirement(package_name(name), extras.replace(" ", ""), specifier, marker.strip())


def _compare(variables: Mapping[str, str], variable: str, comparison: str, value: str) -> bool:
    actual, compare = variables.get(variable, ""), _OPERATORS[comparison]
    if variable.startswith("python_"):
        return bool(compare(numbers(actual), numbers(value)))
    return bool(compare(actual, package_name(value) if variable == "extra" else value))


def _truth(text: str) -> bool:
    return any(all(term.strip() == "1" for term in clause.split("and")) for clause in text.split("or"))
