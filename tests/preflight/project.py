"""Writes a small project into a folder and runs `preflight` on it."""

import contextlib
import io
import json
import textwrap

from gpudoctor.cli.app import run

TORCH = "https://download.pytorch.org/whl"


def gpudoctor(*arguments):
    """The exit status, standard output and standard error of one command, in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run(list(map(str, arguments)))
    out.flush()
    return status, out.buffer.getvalue().decode(), err.getvalue()


class Result:
    def __init__(self, status, report):
        self.exit, self.report, self.status = status, report, report["status"]
        self.findings = [each for each in report["findings"] if each["severity"] != "note"]
        self.faults = [(each["id"], each["file"], each["line"]) for each in self.findings]
        self.ids = [each["id"] for each in self.findings]
        builds = [build for environment in report["environments"] for build in environment["builds"]]
        self.builds = [f"{build['name']} {build['version']}" for build in builds]
        self.unchecked = " ".join(f"{each['what']}: {each['why']}" for each in report["unchecked"])


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return name

    def judge(self, *arguments, gpu="rtx4090", driver="580"):
        status, out, err = gpudoctor("preflight", *arguments, "--gpu", gpu, "--driver", driver, "--json")
        assert status in (0, 1), err
        return Result(status, json.loads(out))

    def dockerfile(self, text, *arguments, **machine):
        return self.judge(self.write("Dockerfile", text), *arguments, **machine)

    def requirements(self, text, *arguments, **machine):
        return self.judge(self.write("requirements.txt", text), *arguments, **machine)

    def refusal(self, *arguments):
        status, out, err = gpudoctor("preflight", *arguments, "--gpu", "rtx4090")
        assert (status, out, err.count("\n")) == (2, "", 1), err
        return err
