"""Writes docs/rules.md from the rules' docstrings."""

import inspect
import itertools
import re
from pathlib import Path

from gpudoctor.rules.registry import all_rules

PAGE = Path(__file__).resolve().parents[2] / "docs/rules.md"
HEAD = """\
# Rules

<!-- `make docs` writes this page from the rules' docstrings. -->

Finding ids are public: they are never renamed or reused. `gpudoctor explain ID` prints the same text.

| severity | means |
| --- | --- |
| error | GPU work in this environment fails, or will at its first kernel |
| warning | it runs, but slowly, or one kind of work (compiling, FP8, cuDNN, one of several GPUs) fails |
| note | it looks wrong and is fine, or is worth knowing; it never changes the exit status |

Severity follows what you work with. A toolkit fault is an error where no framework is installed, and a
warning beside one, which brings its own runtime. A broken framework is an error, unless another one works.
Only the selected toolkit, and the GPUs that the frameworks would use, are judged.

The most severe finding comes first, and among equals the lower layer. Symptoms of a finding are folded into
its `echoes`.
"""


def as_markdown(docstring):
    return re.sub(r"(`[^`]*`)|([*<])", lambda match: match[1] or f"\\{match[2]}", inspect.cleandoc(docstring))


def render():
    parts = [HEAD]
    rules = sorted(all_rules().values(), key=lambda rule: rule.id)
    for family, members in itertools.groupby(rules, key=lambda rule: rule.id.partition(".")[0]):
        parts.append(f"## {family}\n")
        parts += [f"### {rule.id}\n\n{as_markdown(rule.docstring)}\n" for rule in members]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render())
