"""Knows an error by its kind, from compat/message-kinds.csv, where no row of messages.csv has its words."""

import builtins
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpudoctor.catalog import Catalog
from gpudoctor.catalog.messages import Message, known_kinds, known_words
from gpudoctor.errors import InputError
from gpudoctor.readers.log_facts import last_package
from gpudoctor.readers.message_signs import NAMES, Signs
from gpudoctor.readers.messages import Sighting, around, find_messages

_ERROR = re.compile(
    r"(?:Error|Exception)(?::|$)|\b(?:ERROR|ERRO|FATAL|CRITICAL)\b"
    r"|(?i:\b(?:error|fatal)(?: \w{1,8}\d)? ?:|\[error\])"
    r"|CMake Error|^ *(?:\u00d7|error {2})|panicked at|terminate called|what\(\): |Check failed"
    r"|^[EF][0-9]{4} |: [EF] |\[E[]: ]|!!! Exception|level=(?:error|fatal)"
)
_RAISED = re.compile(r"\w(?:Error|Exception): ")
_WARNING = re.compile(r"Warning\b|\b(?:(?<!NCCL )WARN|WARNING|warning)\b|: W |^W[0-9]{4} |\[W[]: 0-9]")
_NOTICE = re.compile(
    rf"{_WARNING.pattern}|\b(?:INFO|DEBUG|Note|note|info)\b|: I |^I[0-9]{{4}} |\[I[]: 0-9]|^\s*-- "
)
_FRAME_LINE = re.compile(r'File "[^"]{1,400}", line \d+, in ')
_SOURCE = re.compile(
    r"(?:\([^()]{1,60}\) |\[[^][]{1,60}\]:? |ERROR [\d :-]{0,20}){0,4}"  # what a server puts before each line
    r"[\s\d\u2502|>-]{0,40}(?:File \"|raise |assert |except\b|return |if "
    r"|def |class |import |from \S+ import |#|//"
    r"|f?\"|[\w.]+\(f?[\"']|[\w.]+ = )"
)
# Folders, data files and the places of log calls name CUDA and packages in lines about something else.
_NOT_PROSE = re.compile(
    r"https?://\S+|(?<![^\s'\"(=\[])(?:[A-Za-z]:|[\w.~-]*)(?:[/\\]+[^\s/\\'\":]+)+[/\\]+"
    r"|\b[\w-]+\.(?:py|cc|go):\d+(?!:\d)|\b[\w-]+\.(?:py|csv|json|txt|ya?ml|pth?|safetensors)\b"
)
_BUILTIN = re.compile(r"\b[A-Z]\w+Error\b")
_JOINED_NAME = re.compile(r"\b(?:[A-Za-z][a-z]+(?:[A-Z][a-z]+){2,}|[A-Z]{2,}(?:_[A-Z]+){2,})\b")
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_FRAME_LINES = 7  # that hold the last frames before an error
_LAST_LINES = 6  # in which a line with no level may be the error that ended the program
_MAX_LINES, _MAX_LENGTH, _BEFORE = 200, 600, 4000
_MAX_SIGHTINGS = 3
_OF_OTHER_KINDS = 2  # causes
_FRAME, _NEAR, _NOT = "@", "~", "!"


class _Line(NamedTuple):
    number: int
    text: str
    before: str
    is_error: bool


def find_kinds(text: str, first_line: int, known: Sequence[Sighting], catalog: Catalog) -> list[Sighting]:
    """The kinds of those lines that are not known by their words, where they add to what is known."""
    signs = Signs({row.name: row.texts.split(" | ") for row in known_words(catalog)})
    taken = {each.line + more for each in known for more in range(each.matched.count("\n") + 1)}
    lines = [line for line in _complaints(text, first_line) if line.number not in taken]
    found = _sightings(lines, known, signs, catalog)
    if not (found or known):
        found = _sightings(_last_paragraph(text, first_line, lines), known, signs, catalog)
    return sorted(_without_needless_guesses(found, known), key=lambda each: each.warning)[:_MAX_SIGHTINGS]


def _sightings(
    lines: Sequence[_Line], known: Sequence[Sighting], signs: Signs, catalog: Catalog
) -> list[Sighting]:
    found: list[Sighting] = []
    for line in lines:
        kind = _kind_of(line, signs, catalog)
        if not kind or any(_says_as_much(each.message, kind) for each in (*known, *found)):
            continue
        if not find_messages([line.text], catalog):  # a known message has only its first place in `known`
            shown, near = around(line.text, 0, 0), line.before + line.text
            found.append(Sighting(kind, line.number, shown, line.text, near, not line.is_error))
    return found


def _last_paragraph(text: str, first_line: int, lines: Sequence[_Line]) -> list[_Line]:
    """The last error with the lines that follow it, as one: it may name its subject only there."""
    last = next((each for each in reversed(lines) if each.is_error and _ERROR.search(each.text)), None)
    if last is None:
        return []
    start = last.number - first_line
    following = text.split("\n")[start + 1 : start + _LAST_LINES]
    rest = [each.strip() for each in itertools.takewhile(lambda each: not _NOTICE.search(each), following)]
    return [last._replace(text=" ".join((last.text, *rest))[:_MAX_LENGTH])] if any(rest) else []


def _without_needless_guesses(found: list[Sighting], known: Sequence[Sighting]) -> list[Sighting]:
    """One guess is made, and only where no other error gives a cause."""
    surer = [each for each in found if "guess" not in each.message.traits]
    if any(each.message.causes and not each.warning for each in (*known, *surer)):
        return surer
    return surer + [each for each in found if "guess" in each.message.traits][:1]


def _says_as_much(message: Message, kind: Message) -> bool:
    return message.id == kind.id or (bool(kind.causes) and set(kind.causes) <= set(message.causes))


def _complaints(text: str, first_line: int) -> Iterator[_Line]:
    """The last errors, and the notices that speak of the CPU."""
    lines = text.rstrip().split("\n")
    # Whoever gives a few lines with no error in them is asking about the warning.
    heeds_warnings = len(lines) <= _LAST_LINES and not _ERROR.search(text)
    chosen = []
    end = 0
    for place, whole in enumerate(lines):
        start, end, line = end, end + len(whole) + 1, whole[:_MAX_LENGTH]
        error, notice = _ERROR.search(line), _NOTICE.search(line)
        if notice:
            is_error = bool(error and error.start() < notice.start())
            is_error = is_error or (heeds_warnings and bool(_WARNING.search(line)))
        else:
            is_error = bool(error) or place >= len(lines) - _LAST_LINES
        is_source = _SOURCE.match(line) or (
            place and _FRAME_LINE.search(lines[place - 1]) and not _RAISED.search(line)
        )
        if (is_error or "cpu" in line.lower()) and not is_source:
            chosen.append((place, start, line, is_error))
    for place, start, line, is_error in sorted(sorted(chosen, key=lambda each: each[3])[-_MAX_LINES:]):
        yield _Line(first_line + place, line, text[max(start - _BEFORE, 0) : start], is_error)


def _prose(line: str) -> str:
    """A name such as CudaSupportError is words too. Python's own say nothing of the GPU."""
    prose = _BUILTIN.sub(
        lambda name: "" if hasattr(builtins, name[0]) else name[0], _NOT_PROSE.sub(" ", line)
    )
    return " ; ".join((prose, *(_JOINT.sub(" ", name) for name in _JOINED_NAME.findall(prose))))


def _kind_of(line: _Line, signs: Signs, catalog: Catalog) -> Message | None:
    prose = _prose(line.text)
    frames = "\n".join(line.before.split("\n")[-_FRAME_LINES:])

    @functools.cache
    def holds(term: str) -> bool:
        if term.startswith(_NOT):
            return not holds(term[1:])
        name = term.lstrip(_FRAME + _NEAR)
        if name not in NAMES:
            raise InputError(f"message-kinds.csv: unknown sign {name!r}")
        if term.startswith(_FRAME):
            return signs.are_in(name, last_package(line.before), frames)
        if term.startswith(_NEAR):
            return signs.are_in(name, line.before + prose, line.before + line.text)
        return signs.are_in(name, prose, line.text)

    if holds("advisory"):
        return None
    # The last lines of a long log may be no error at all, so nothing is guessed from them.
    may_guess = line.before.count("\n") < _LAST_LINES or _ERROR.search(line.text)

    def fits(kind: Message) -> bool:
        if ("fatal" in kind.traits and not line.is_error) or ("guess" in kind.traits and not may_guess):
            return False
        alternatives = (text.split() for text in kind.texts.split(" | "))
        return any(all(any(map(holds, terms.split("/"))) for terms in each) for each in alternatives)

    fitting = filter(fits, known_kinds(catalog))
    first = next(fitting, None)
    return first and _with_causes_of(first, fitting)


def _with_causes_of(kind: Message, others: Iterator[Message]) -> Message:
    """Words can deceive, so the other kinds that fit the line add their likeliest causes."""
    if not kind.causes:
        return kind
    more = dict.fromkeys(cause for other in others for cause in other.causes[:_OF_OTHER_KINDS])
    return replace(kind, also=(*kind.also, *(cause for cause in more if cause not in kind.all_causes)))
