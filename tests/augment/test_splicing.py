"""The tokens of an edited text, spliced from those of its base, against tokenising it afresh."""

from hypothesis import given
from hypothesis import strategies as st

from squadxl.augment import Example, edit_context
from squadxl.data.text.cached import CachedTokenizer
from squadxl.data.text.tokens import Tokenizer

PARTS = [
    " ",
    " ",
    " ",
    "\n\n",
    "\xad",
    "ﬁ",
    "Ada",
    "don't",
    "U.S.",
    "mill.",
    "[3]",
    "é",
    "NO WAY OUT",
]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=12).map("".join)


def spelled(tokenizer, texts):
    tokens = tokenizer(texts)
    words = [tokenizer.spellings[word].lower() for word in tokens.words]
    return words, tokens.offsets.tolist(), tokens.bounds.tolist()


def cached_on(text):
    plain = Tokenizer()
    tokens = plain(["Other words", text])
    cached = CachedTokenizer(["", "Ada"], "en")  # of another corpus, as for unlabelled text
    cached.add_to_cache({1: text}, tokens, plain.spellings)
    return cached


@given(TEXTS, st.data())
def test_any_edits_give_the_tokens_of_the_text_that_they_make(base, data):
    cached, example = cached_on(base), Example("", "Who?", base)
    for _ in range(2):
        spaces = [n for n, char in enumerate(example.context) if char == " "]
        place = st.sampled_from([0, *spaces]) | st.integers(0, len(example.context))
        a, b, c, d = sorted(data.draw(place) for _ in range(4))
        example = edit_context(example, [(a, b, data.draw(TEXTS)), (c, d, "")])
        texts = [example.context, base]
        assert spelled(cached, texts) == spelled(Tokenizer(), texts)


def test_cutting_at_spaces_tokenises_nothing(monkeypatch):
    cached = cached_on("Ada left. Bo came. Cy stayed.")
    monkeypatch.delattr(Tokenizer, "__call__")
    cut = edit_context(Example("", "", "Ada left. Bo came. Cy stayed."), [(10, 19, "")])
    assert spelled(cached, [cut.context])[0] == ["ada", "left", ".", "cy", "stayed", "."]
