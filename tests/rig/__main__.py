"""Turns a case into a machine, and runs any program in it. See docs/testing.md."""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from tests.rig import casebook, sandbox
from tests.rig.build import build


def run(args: argparse.Namespace) -> int:
    file = casebook.files([args.case])[0].resolve()
    shared = [path.resolve(strict=True) for path in args.share]
    command = args.command or ["bash", "--norc"]
    # A program or script that is named by its path on the host comes along.
    for index, word in enumerate(command):
        if "/" in word and os.path.isfile(word) and (index == 0 or word.endswith((".py", ".sh"))):
            command[index] = os.path.abspath(word)
            shared += sandbox.needs_of(command[index])
    secret = [file, casebook.CASES, *(parent / ".git" for parent in casebook.CASES.parents)]
    return sandbox.run(build(casebook.load(file)), command, shared, secret, args.started_fd)


def lint(args: argparse.Namespace) -> int:
    from gpudoctor.rules.registry import all_rules

    problems = [casebook.lint(path, all_rules()) for path in casebook.files(args.cases)]
    for problem in (problem for found in problems for problem in found):
        print(problem)
    print(f"{problems.count([])}/{len(problems)} valid")
    return int(any(problems))


def _score(args: argparse.Namespace) -> dict:
    from tests.rig import launch, score

    if obstacle := launch.obstacle():
        raise OSError(obstacle)
    tool = shutil.which(args.tool or launch.gpudoctor())
    if not tool:
        raise FileNotFoundError(f"{args.tool or 'gpudoctor'} not found; name the program with --tool")
    paths = casebook.files(args.cases)
    return dict(
        zip(paths, score.score(paths, os.path.realpath(tool), max(args.jobs, 1), args.share), strict=True)
    )


def score(args: argparse.Namespace) -> int:
    return int(any(result.misses for result in _score(args).values()))


def record(args: argparse.Namespace) -> int:
    results = _score(args)
    casebook.SNAPSHOTS.mkdir(exist_ok=True)
    for path, result in results.items():
        if result.report:
            snapshot = json.dumps(result.report["snapshot"], separators=(",", ":"))
            (casebook.SNAPSHOTS / f"{path.stem}.json").write_text(snapshot + "\n")
    names = {path.stem for path in casebook.files()}
    for orphan in [path for path in casebook.SNAPSHOTS.iterdir() if path.stem not in names]:
        orphan.unlink()
    return int(not all(result.report for result in results.values()))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tests.rig", description=__doc__)
    actions = parser.add_subparsers(required=True)

    def action(function, summary: str) -> argparse.ArgumentParser:
        subparser = actions.add_parser(function.__name__, help=summary)
        subparser.set_defaults(action=function)
        return subparser

    runner = action(run, "run the command after --, or a shell, in one case")
    runner.add_argument("case", type=Path, help="a case's name or file")
    runner.add_argument("--started-fd", type=int, metavar="FD", help="close this when the command starts")
    linter = action(lint, "check case files")
    scorers = [action(score, "score gpudoctor on cases"), action(record, "score, and save the snapshots")]
    for each in scorers:
        each.add_argument("--tool", help="default: the gpudoctor beside this Python")
        each.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    for each in (linter, *scorers):
        each.add_argument("cases", type=Path, nargs="*", help="names, files or folders; default: all")
    for each in (runner, *scorers):
        each.add_argument("--share", type=Path, action="append", default=[], help="show this host path too")
    return parser


def main(argv: list[str]) -> int:
    split = argv.index("--") if "--" in argv else len(argv)
    args = _parser().parse_args(argv[:split], argparse.Namespace(command=argv[split + 1 :]))
    try:
        return args.action(args)
    except (casebook.CaseError, OSError) as error:
        print(f"rig: {error}", file=sys.stderr)
        return sandbox.FAILED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
