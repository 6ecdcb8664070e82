"""Tokenising augmented text with the tokens that the corpus already has."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np

from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.tokens import Tokenizer, Tokens

_Arrays = tuple[np.ndarray, np.ndarray]  # one text's words and offsets, as in `Tokens`


class EditedText(str):
    """A text that knows what it was made from, so that its unchanged parts keep their tokens."""

    base: str
    edits: list[tuple[int, int, str]]  # in order: each replaces base[start:end] with its text


class CachedTokenizer(Tokenizer):
    """Reuses a corpus's words and tokens, so that text made of them needs no spaCy."""

    def __init__(self, words: list[str], language: str) -> None:
        super().__init__(language)
        self.words, self.spellings = {word: n for n, word in enumerate(words)}, [*words]
        self._cached_words = len(words)
        self._texts: dict[str, tuple[Tokens, int, int]] = {}

    def add_to_cache(self, texts: dict[int, str], tokens: Tokens, words: list[str]) -> None:
        """`texts` are keyed by their place in `tokens`. Call it before tokenising anything."""
        if words != self.spellings[: len(words)]:  # another corpus
            numbers = np.array([*map(self._number, words)], np.int32)
            tokens = tokens._replace(words=numbers[tokens.words])
        bounds = tokens.bounds.tolist()
        for index, text in texts.items():
            self._texts[text] = tokens, bounds[index], bounds[index + 1]
            clean, origins = clean_text(text)
            if self._chunks.keys() >= set(self._pattern.findall(clean)):
                continue
            own, offsets = tokens.words_of(index).tolist(), tokens.offsets_of(index)
            if clean != text:
                offsets = np.searchsorted(origins, offsets)
            starts, ends = offsets.T.tolist()
            for match in self._pattern.finditer(clean):
                if match.group() not in self._chunks:
                    at = match.start()
                    inside = range(bisect_left(starts, at), bisect_left(starts, match.end()))
                    self._chunks[match.group()] = [
                        (own[n], starts[n] - at, ends[n] - at) for n in inside
                    ]
        self._cached_words = len(self.words)

    def __call__(self, texts: Iterable[str]) -> Tokens:
        words, offsets = zip(*map(self.arrays_of, texts), strict=True)
        bounds = np.cumsum([0, *map(len, words)])
        return Tokens(np.concatenate(words), np.concatenate(offsets), bounds)

    def arrays_of(self, text: str) -> _Arrays:
        """Views of the cache, which must not be written to."""
        if type(text) is EditedText and (spliced := self._splice(text)):
            return spliced
        if cached := self._texts.get(text):
            tokens, first, stop = cached
            return tokens.words[first:stop], tokens.offsets[first:stop]
        return super().__call__([text])[:2]

    def _splice(self, text: EditedText) -> _Arrays | None:
        """None if an edit cuts or joins words, or makes a line in capitals."""
        base = text.base
        if not text or any(map(str.isupper, text.split("\n"))):
            return None
        words, offsets = self.arrays_of(base)
        kept_words, kept_offsets, done, at = [], [], 0, 0
        for start, end, inserted in (*text.edits, (len(base), len(base), "")):
            if done < start:
                if not (_at_space(base, done) and _at_space(base, start) and _at_space(text, at)):
                    return None
                first, stop = offsets[:, 0].searchsorted((done, start)).tolist()
                kept_words.append(words[first:stop])
                kept_offsets.append(offsets[first:stop] + (at - done))
                at += start - done
            if inserted:
                if not _at_space(text, at):
                    return None
                new_words, new_offsets = self.arrays_of(inserted)
                kept_words.append(new_words)
                kept_offsets.append(new_offsets + at)
                at += len(inserted)
            done = end
        return np.concatenate(kept_words), np.concatenate(kept_offsets)

    def _is_cached(self, word: str) -> bool:
        return self.words.get(word, self._cached_words) < self._cached_words

    def _split(self, chunk: str) -> list[tuple[int, int, int]]:
        """A chunk that is one word, with or without a question mark, needs no rules."""
        word = chunk if self._is_cached(chunk) else chunk.removesuffix("?")
        if self._is_cached(word) or len(word) <= 1 or (word.isascii() and word.isalpha()):
            parts = [(word, 0, len(word)), ("?", len(word), len(chunk))]
            return [(self._number(text), start, end) for text, start, end in parts if end > start]
        return super()._split(chunk)


def _at_space(text: str, place: int) -> bool:
    return not 0 < place < len(text) or text[place - 1].isspace() or text[place].isspace()
