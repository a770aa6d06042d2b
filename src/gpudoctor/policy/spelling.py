"""Help with a word that is not one of ours."""

import difflib
from collections.abc import Iterable

_LISTED = 20


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, else all of them if they are few."""
    choices = list(dict.fromkeys(known))
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"; did you mean {near[0]}?"
    return f"; choose from {', '.join(choices)}" if len(choices) <= _LISTED else ""
