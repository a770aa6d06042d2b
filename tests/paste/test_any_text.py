"""Properties of every format: dressing changes nothing, and damage gives a result or a clear error."""

import gzip
import html

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudoctor.errors import InputError
from gpudoctor.snapshot.storage import decode, encode
from tests.paste.support import SAMPLES, read, read_bytes

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=15)


def each_line(template):
    return lambda text: "\n".join(template.format(line) for line in text.split("\n"))


DRESSES = {
    "prose": lambda text: f"Hi, torch fails: see below.\nada@box:~$ run it\n{text}\nada@box:~$\nThanks!",
    "fence": lambda text: f"<details>\n\n```text\n{text}\n```\n</details>",
    "quote": each_line("> {}"),
    "indent": each_line("    {}  "),
    "colour": each_line("\x1b[1;32m{}\x1b[0m"),
    "actions": each_line("2025-03-03T10:00:00.1234567Z {}"),
    "compose": each_line("trainer-1  | {}"),
    "no-break": lambda text: text.replace(" ", "\xa0"),
    "rendered": lambda text: "\n".join(" ".join(line.split()) for line in text.split("\n")),
    "spaced": lambda text: text.replace("\n", "\n\n"),
}
SAVES = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "old-mac": lambda text: text.replace("\n", "\r").encode(),
    "gzip": lambda text: gzip.compress(text[:40].encode()) + gzip.compress(text[40:].encode()),
}


@pytest.mark.parametrize("sample", SAMPLES)
@SEEDED
@given(
    dresses=st.lists(st.sampled_from(list(DRESSES)), max_size=4, unique=True),
    save=st.sampled_from(list(SAVES)),
)
def test_dressing_changes_nothing(sample, dresses, save):
    text = SAMPLES[sample]
    for dress in dresses:
        text = DRESSES[dress](text)
    assert read_bytes(SAVES[save](text)) == read(sample)


def test_inline_code_and_html():
    text = SAMPLES["nvcc.txt"] + SAMPLES["pip-list.txt"]
    assert read(f"`{text.strip()}`") == read(each_line("&gt; {}<br>")(html.escape(text))) == read(text)


@pytest.mark.parametrize("sample", SAMPLES)
@SEEDED
@given(start=st.floats(0, 1), length=st.integers(0, 3000), noise=st.text(max_size=8))
def test_damage_gives_a_valid_snapshot_or_a_clear_error(sample, start, length, noise):
    text = SAMPLES[sample]
    cut = int(start * len(text))
    try:
        snapshot = read(text[:cut] + noise + text[cut + length :])
    except InputError as error:
        assert "the paste" in str(error)
    else:
        assert decode(encode(snapshot), "it") == snapshot
