"""A check that is run without the parser is the same check."""

import json
import venv

import pytest

from gpudoctor.cli.check_answer import Format
from gpudoctor.cli.plain_check import plain_check
from tests.core.commands import assert_one_line_error, gpudoctor

THROUGH_THE_PARSER = ("--timeout", "10")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("check", (None, Format.text)),
        ("check --json", (None, Format.json)),
        ("check --python env", ("env", Format.text)),
        ("check --json --python env", ("env", Format.json)),
        ("check --python env --json", ("env", Format.json)),
        ("check --python --json", None),
        ("check --python --help", None),
        ("check --python one --python two", None),
        ("check --json --deep", None),
        ("check extra", None),
        ("fix --json", None),
    ],
)
def test_only_the_usual_words_are_taken(words, expected):
    assert plain_check(words.split()) == expected


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_its_answer_and_status_follow_the_settings_too(tmp_path, flags):
    venv.create(tmp_path / "env", symlinks=True)
    (tmp_path / "policy.toml").write_text('require = ["gpus>=999"]\nfail_on = "never"\n')
    arguments = ("check", *flags, "--python", tmp_path / "env")
    variables = {"GPUDOCTOR_CONFIG": str(tmp_path / "policy.toml")}
    plain, parsed = (gpudoctor(*arguments, *more, env=variables) for more in ((), THROUGH_THE_PARSER))
    assert (plain.returncode, plain.stderr) == (parsed.returncode, parsed.stderr) == (0, "")
    assert "require.unmet" in plain.stdout
    if flags:
        assert json.loads(plain.stdout)["findings"] == json.loads(parsed.stdout)["findings"]
    else:
        assert plain.stdout.splitlines()[-1] == parsed.stdout.splitlines()[-1]


def test_bad_input_gets_its_one_line(tmp_path):
    assert_one_line_error(gpudoctor("check", "--python", tmp_path / "none"), "no such file")
    assert_one_line_error(gpudoctor("check", env={"GPUDOCTOR_COMPAT": str(tmp_path / "none")}), "none")
