"""The commands that a shell script would run, as far as its text tells."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gpudoctor.readers.recipes.words import UNKNOWN, Token, expand, tokens, value_of
from gpudoctor.snapshot.recipe import Place

MAX_DEPTH = 50  # of conditions
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_GROUPING = ("{", "}", "!", "do", "done")


class Word(NamedTuple):
    text: str
    at: Place


class Command(NamedTuple):
    words: list[Word]  # empty for a bare assignment
    settings: dict[str, Word]  # the variables that are set in front of it
    certain: bool  # False: a condition that we cannot evaluate decides whether it runs


@dataclass
class _Branch:
    """An `if` or a `case`. None is "cannot tell"."""

    runs: bool | None = True
    taken: bool | None = False  # an earlier branch ran
    subject: str = ""

    def enter(self, condition: bool | None) -> None:
        self.runs = _all([_not(self.taken), condition])
        self.taken = _not(_all([_not(self.taken), _not(condition)]))


def _not(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _all(truths: Iterable[bool | None]) -> bool | None:
    found = set(truths)
    return False if False in found else None if None in found else True


def commands(script: str, at: Place, variables: dict[str, str]) -> Iterator[Command]:
    """Reads `variables` as it goes, so the caller's changes reach the commands that follow."""
    branches: list[_Branch] = []
    status: bool | None = True  # of the list so far; an ordinary command is taken to succeed
    testing = expects_pattern = False
    for before, parts, after in _simple_commands(script, at.line):
        if expects_pattern and parts[0].text != "esac":
            expects_pattern = after != ")"
            matches = _matches(branches[-1].subject, value_of(parts[0].text, variables))
            status = _not(_all([_not(matches), before != "|" or _not(status)]))
            if not expects_pattern:
                branches[-1].enter(status)
            continue
        while parts and (keyword := parts[0].text) in (
            "if",
            "elif",
            "then",
            "else",
            "fi",
            "esac",
            *_GROUPING,
        ):
            parts = parts[1:]
            if keyword == "if":
                branches.append(_Branch())
            elif branches and keyword == "elif":
                branches[-1].runs = _not(branches[-1].taken)
            elif branches and keyword in ("then", "else"):
                branches[-1].enter(status if keyword == "then" else True)
            elif branches and keyword in ("fi", "esac"):
                branches.pop()
                status = True
            testing = keyword in ("if", "elif") or (testing and keyword != "then")
            if keyword == "!" and parts:
                parts = [parts[0]._replace(text=UNKNOWN), *parts[1:]]
        if len(branches) > MAX_DEPTH:
            return
        if len(parts) > 2 and parts[0].text == "case":
            branches.append(_Branch(runs=False, subject=value_of(parts[1].text, variables)))
            expects_pattern = after != ")"
            if len(parts) > 3:  # the first pattern is on the same line
                status = _matches(branches[-1].subject, value_of(parts[3].text, variables))
                if not expects_pattern:
                    branches[-1].enter(status)
            continue
        expects_pattern = after == ";;" and bool(branches)
        if parts:
            reached = status if before == "&&" else _not(status) if before == "||" else True
            runs = _all([reached, *(branch.runs for branch in branches)])
            command = _command(parts, at.file, variables, certain=runs is True)
            outcome = _outcome([word.text for word in command.words], testing)
            status = outcome if reached else status if reached is False or outcome == status else None
            if runs is not False:
                yield command


def _simple_commands(script: str, line: int) -> Iterator[tuple[str, list[Token], str]]:
    """Each with the operators before and after it. Redirections are left out."""
    before, parts, redirected = ";", list[Token](), False
    for token in [*tokens(script, line), Token(";", line, operator=True)]:
        if not token.operator:
            parts += [] if redirected else [token]
            redirected = False
        elif "<" in token.text or ">" in token.text:
            redirected = True
        elif parts:
            yield before, parts, token.text
            before, parts = token.text, []
        elif token.text == ";;":
            yield before, [Token(":", token.line)], token.text
        elif token.text in ("&&", "||"):  # after a closing bracket
            before = token.text


def _command(parts: list[Token], file: str, variables: dict[str, str], certain: bool) -> Command:
    words: list[Word] = []
    settings: dict[str, Word] = {}
    for token in parts:
        at = Place(file, token.line)
        if not words and token.text in ("export", "env", "sudo", "-E", "-H", "exec", "time"):
            continue
        if not words and _ASSIGNMENT.match(token.text):
            name, _, value = token.text.partition("=")
            settings[name] = Word(value_of(value, variables), at)
        else:
            words += [Word(text, at) for text in expand(token.text, variables, split=True)]
    return Command(words, settings, certain)


def _matches(subject: str, pattern: str) -> bool | None:
    if pattern == "*":
        return True
    return (
        None if UNKNOWN in subject + pattern or len(pattern) > 100 else fnmatch.fnmatchcase(subject, pattern)
    )


def _outcome(words: list[str], testing: bool) -> bool | None:
    if words[:1] not in (["["], ["[["], ["test"]):
        return None if testing or words[:1] in (["command"], ["which"], ["grep"], [UNKNOWN]) else True
    operands = [word for word in words[1:] if word not in ("]", "]]")]
    if any(UNKNOWN in each or "*" in each for each in operands):
        return None
    if len(operands) == 3 and operands[1] in ("=", "==", "!="):
        return (operands[0] == operands[2]) == (operands[1] != "!=")
    if len(operands) == 2 and operands[0] in ("-n", "-z"):
        return bool(operands[1]) == (operands[0] == "-n")
    return None
