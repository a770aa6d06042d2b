import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from gpudoctor.shell import quote


def expanded(word):
    done = subprocess.run(
        ["bash", "-c", f"printf %s {word}"],
        capture_output=True,
        check=True,
        env={"HOME": "/home/a b", "USER": "ann"},
    )
    return done.stdout.decode()


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.text(" '\"$`\\!*;&|<>()#\n\x1bé/a", max_size=12))
def test_a_real_shell_gives_the_word_back(text):
    assert "\n" not in quote(text)
    assert expanded(quote(text)) == text


def test_only_the_placeholders_expand():
    assert (
        expanded(quote("~/my env:/scratch/${USER}/$HOME:~"))
        == "/home/a b/my env:/scratch/ann/$HOME:/home/a b"
    )
    assert expanded(quote("torch~=2.5")) == "torch~=2.5"
