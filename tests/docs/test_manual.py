import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpudoctor.cli.app import COMMANDS
from tests.core.commands import ROOT, gpudoctor
from tests.docs import rule_reference

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


def shown_commands():
    for page in PAGES:
        blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
        lines = [line for block in blocks for line in block.replace("\\\n", " ").splitlines()]
        if commands := [line for line in lines if re.search(r"(^|\| )gpudoctor ", line)]:
            yield pytest.param(commands, id=str(page.relative_to(ROOT)))


@pytest.mark.parametrize("commands", list(shown_commands()))
def test_every_command_shown_runs(commands, tmp_path):
    """A page's commands run in order, in one folder, so that one may read what another wrote."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "compat", tmp_path / "compat")
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "HOME": str(tmp_path)}
    for command in commands:
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode in (0, 1), f"{command}\n{done.stderr}"
        assert "Traceback" not in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_rule_reference_is_current():
    assert rule_reference.PAGE.read_text() == rule_reference.render(), "run `make docs`"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_in_the_manual(command):
    assert f"[`{command}`](" in (ROOT / "docs/commands.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("typed", "offer"),
    [
        ("ch", "check"),
        ("matrix --gpu rtx40", "rtx4060"),
        ("explain gpu.hi", "gpu.hidden"),
        ("check --ignore pcie.e", "pcie.errors"),
    ],
)
def test_shell_completion(typed, offer):
    words = {"COMP_WORDS": f"gpudoctor {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert offer in gpudoctor(env={"_GPUDOCTOR_COMPLETE": "complete_bash", **words}).stdout.split()
