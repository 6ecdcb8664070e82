"""Invisible characters and ligatures change neither tokens nor scores; nor does PyStemmer."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from squadxl.data.examples import Gold
from squadxl.data.readers.reading import read_dataset
from squadxl.data.text.cached import CachedTokenizer
from squadxl.data.text.tokens import Tokenizer
from squadxl.scoring.metrics import overlap

CLEAN = "Mrs. Lind didn't fix the office floor (in 1854).[3]"
INVISIBLE = "\xad\u200b\u200c\u200d\u200e\u202a\u2060\u2066\ufeff\x02"


@st.composite
def typeset(draw):
    text = CLEAN.replace("ffi", "\ufb03").replace("fi", "\ufb01").replace("fl", "\ufb02")
    return "".join(draw(st.text(INVISIBLE, max_size=2)) + character for character in text)


def words_of(text, tokenizer):
    return [tokenizer.spellings[word] for word in tokenizer([text]).words]


@pytest.mark.parametrize("language", ["en", "de", "xx"])
@given(text=typeset())
def test_tokens_and_scores_are_those_of_the_clean_text(language, text):
    tokenizer = Tokenizer(language)
    assert words_of(text, tokenizer) == words_of(CLEAN, tokenizer)
    assert overlap(text, [CLEAN], language) == overlap(CLEAN, [text], language) == (1, 1)


def test_offsets_count_the_text_as_given():
    text = "\ufeffThe of\xad\ufb01ce\u200b, \ufb02at"
    offsets = Tokenizer()(["Before it", text]).offsets_of(1)
    assert [text[a:b] for a, b in offsets] == ["The", "of\xad\ufb01ce", ",", "\ufb02at"]


@given(typeset(), typeset())
def test_a_cached_tokenizer_agrees(seen, text):
    plain = Tokenizer()
    tokens = plain([seen])
    cached = CachedTokenizer(plain.spellings, "en")
    cached.add_to_cache({0: seen}, tokens, plain.spellings)
    assert words_of(text, cached) == words_of(CLEAN, plain)
    assert cached([text]).offsets.tolist() == plain([text]).offsets.tolist()


@pytest.mark.parametrize(
    ("language", "before", "mark", "after", "exact"),
    [
        ("fa", "می", "\u200c", "خواهم", 0),
        ("hi", "क्", "\u200d", "ष", 0),
        ("en", "กิน", "\u200b", "ข้าว", 1),
    ],
)
def test_what_means_something_in_a_script_is_kept(language, before, mark, after, exact):
    assert words_of(before + mark + after, Tokenizer(language)) == [before, after]
    assert overlap(before + mark + after, [before + after], language).exact == exact


@pytest.mark.parametrize(
    ("context", "answer", "gold"),
    [
        ("An of\ufb01ce, an of\xadfice", "office", Gold("of\xadfice", 13)),
        ("An office, an office", "of\ufb01\u200bce", Gold("office", 14)),
    ],
)
def test_an_answer_is_found_however_either_is_typeset(context, answer, gold):
    row = {"context": context, "question": "?", "answer": answer, "answer_start": 14}
    Path("input").write_text(json.dumps(row))
    assert read_dataset(Path("input")).examples[0].answers == (gold,)


def test_an_installed_pystemmer_is_not_used():
    Path("Stemmer.py").write_text("algorithms = Stemmer = None")
    code = (
        "from squadxl.data.text.lexicon import describe_words as describe\n"
        "from squadxl.data.text.languages import _STEMMERS\n"
        "for language in _STEMMERS: describe(['a'], language)\n"
        "print(describe(['runs', 'running', 'ran']).stem)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[0 0 1]\n"
