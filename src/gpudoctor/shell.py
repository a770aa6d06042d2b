"""Shell words that paste safely, whatever a path holds."""

import re
import shlex

# Snapshots store these in place of the home folder and the user's name; a shell expands both.
HOME, USER = "~", "${USER}"

_PLACEHOLDER = re.compile(r"((?:^|(?<=:))~(?=[/:]|$)|(?<=/)\$\{USER\}(?=[/:]|$))")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_EXPANSIONS = {HOME: '"$HOME"', USER: '"$USER"'}


def quote(word: str) -> str:
    """One POSIX shell word. Only the snapshot's own placeholders stay live, in a path or a list of paths."""
    parts = _PLACEHOLDER.split(word)
    quoted = (_EXPANSIONS[part] if index % 2 else _literal(part) for index, part in enumerate(parts) if part)
    return "".join(quoted) or "''"


def _literal(text: str) -> str:
    if not _CONTROL.search(text):
        return shlex.quote(text)
    # A raw newline or escape would split the command, or act on the terminal that shows it.
    data = text.encode(errors="replace")
    safe = (chr(byte) if 32 <= byte < 127 and byte not in b"\\'" else f"\\{byte:03o}" for byte in data)
    return f"$'{''.join(safe)}'"


def join(*words: str) -> str:
    return " ".join(map(quote, words))
