import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.spacy_model import write_spacy_model

from squadxl import SquadxlError
from squadxl.data.corpus import tokenize_cached
from squadxl.data.readers.reading import read_dataset
from squadxl.data.vectors.files import read_vectors
from squadxl.data.vectors.rounding import round_vectors
from squadxl.data.vectors.sources import find_vectors
from squadxl.data.vectors.table import WordVectors

GLOVE = "the 1 0 0\n... 0 1 0\n. . . 0 0 1\nParis 1 1 0\n1854 0 1 1\n"
CACHE = Path("cache")
TABLE = np.array([[0.1, -2, 3], [np.frombuffer(b"\n \n?", "<f4")[0], 0, 1]], "<f4")


def word2vec(end=b"\n"):
    """The second vector's bytes include a space and line ends."""
    pairs = zip(("the", "Zo\u00eb"), TABLE, strict=True)
    return b"2 3\n" + b"".join(word.encode() + b" " + row.tobytes() + end for word, row in pairs)


def load(content):
    Path("vectors.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_vectors(Path("vectors.txt"), CACHE)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "5 3\n" + GLOVE.replace("\n", " \n"),
        GLOVE.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        GLOVE.encode("utf-16"),
        GLOVE.encode("utf-16-be"),
        GLOVE.encode("utf-32"),
        gzip.compress(GLOVE.encode(), mtime=0),  # a test id must not change with the clock
    ],
)
def test_text_files(content):
    vectors = load(content)
    assert list(vectors.rows) == ["the", "...", ". . .", "Paris", "1854"]
    assert vectors.table[vectors.rows[". . ."]].tolist() == [0, 0, 1]


@pytest.mark.parametrize("content", [word2vec(), word2vec(b""), gzip.compress(word2vec(), mtime=0)])
def test_word2vecs_binary_files(content):
    vectors = load(content)
    assert vectors.rows == {"the": 0, "Zo\u00eb": 1}
    assert vectors.table.tolist() == TABLE.tolist()


def test_a_word_cut_inside_a_character_spoils_no_other():
    assert load(b"2 1\nZo\xc3 1\n\xc3\xa9 2\n").rows == {"Zo\ufffd": 0, "\u00e9": 1}


def test_the_fingerprint_covers_every_word_and_number_but_not_their_order():
    table = np.random.default_rng(0).normal(size=(3000, 4)).astype(np.float32)
    rows = {f"w{row}": row for row in range(3000)}
    edited = table.copy()
    edited[1, 2] = np.nextafter(edited[1, 2], 9)
    others = [
        WordVectors(rows, edited),
        WordVectors({word.replace("w77", "x77"): row for word, row in rows.items()}, table),
        WordVectors(rows | {"w1": 2, "w2": 1}, table),
    ]
    whole = WordVectors(rows, table).fingerprints.whole
    assert whole not in [other.fingerprints.whole for other in others]
    backwards = WordVectors({f"w{2999 - row}": row for row in range(3000)}, table[::-1])
    assert backwards.fingerprints.whole == whole


@pytest.mark.parametrize("name", ["vectors.npy", "vector_rows.json", "checksums.json"])
@pytest.mark.parametrize("damage", ["flipped", "deleted"])
def test_a_damaged_cache_is_made_again(name, damage):
    expected = load(GLOVE).fingerprints
    path = next(CACHE.glob(f"*/{name}"))
    whole = path.read_bytes()
    path.unlink()
    if damage == "flipped":
        path.write_bytes(whole[:-2] + bytes([whole[-2] ^ 1]) + whole[-1:])
    assert load(GLOVE).fingerprints == expected
    assert path.read_bytes() == whole


def test_a_damaged_token_cache_is_made_again(files, capsys):
    dataset = read_dataset(files / "dev.json")
    words = tokenize_cached(dataset, CACHE).words
    path = next(CACHE.glob("*/words.json"))
    path.write_text(path.read_text().replace("e", "a"))
    assert tokenize_cached(dataset, CACHE).words == words
    assert "damaged" in capsys.readouterr().err


def test_a_zip_as_glove_is_published():
    with zipfile.ZipFile("glove.zip", "w") as archive:
        archive.writestr("glove.txt", GLOVE)
    assert read_vectors(Path("glove.zip"), CACHE).fingerprints == load(GLOVE).fingerprints


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (GLOVE + "cut 1 0", "line 6"),
        (GLOVE + "bad 1 nan 0", "line 6"),
        ("9 3\n" + GLOVE, "5 vectors, not 9"),
        ("", "0 vectors"),
        (word2vec()[:-5], "1 vectors, not 2"),
        (word2vec() + b"more 1234", "does not hold 2 vectors"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", "fastText model"),
        (b"\x93NUMPY\x01\0v\0{'descr'", "this is binary"),
        ("<html>Not found</html>", "line 1"),
    ],
)
def test_a_broken_file_is_refused_and_leaves_no_cache(content, said):
    with pytest.raises(SquadxlError, match=said):
        load(content)
    assert not [path for path in CACHE.iterdir() if path.is_dir()]


def test_words_are_looked_up_as_written_then_in_other_cases():
    vectors = load(GLOVE + "paris 1 0 1\n")
    the, upper, city, plant, new, again, other = vectors.look_up(
        ["the", "THE", "Paris", "paris", "Zork", "zork", "Yark"]
    )
    centred = vectors.table[0] - vectors.table.mean(0)
    assert the == pytest.approx(centred / np.linalg.norm(centred))
    assert [
        (a == b).all() for a, b in [(the, upper), (new, again), (city, plant), (new, other)]
    ] == [
        True,
        True,
        False,
        False,
    ]


def test_random_vectors_depend_on_the_word_alone():
    one, other = WordVectors.random(300).look_up(["a", "b"]), WordVectors.random(300).look_up(["b"])
    assert (one[1] == other[0]).all()
    assert one @ one.T == pytest.approx(np.eye(2), abs=0.2)


def test_a_spacy_model_at_either_level_or_installed(monkeypatch):
    inner = write_spacy_model(Path("site"))
    monkeypatch.syspath_prepend("site")
    found = find_vectors("spacy", None, 1, Path("data"), CACHE)
    for vectors in (read_vectors(inner, CACHE), read_vectors(inner.parent, CACHE), found):
        assert vectors.table[vectors.rows["Ada"]].tolist() == [1, 2]
        assert vectors.table[vectors.rows["agent"]].tolist() == [3, 4]  # spaCy keys it by a symbol


@pytest.mark.parametrize(
    ("budget", "all_kept", "cosine"),
    [(200_000, True, 0.995), (100_000, True, 0.95), (50_000, False, 0.9)],
)
def test_rounded_vectors_fit_their_budget_and_point_the_same_way(budget, all_kept, cosine):
    rng = np.random.default_rng(0)
    table = (5 + rng.normal(size=(4000, 48)) * rng.uniform(0.1, 9, (4000, 1))).astype(np.float32)
    words = [f"W{row}" for row in range(4000)]
    full = WordVectors(dict(zip(words, range(4000), strict=True)), table).centered_on([5] * 48)
    rounded = round_vectors(full, [word.lower() for word in words[-50:]], budget)
    rounded.save(Path())
    assert 0.9 * budget < sum(path.stat().st_size for path in Path().iterdir()) < 1.03 * budget
    loaded = WordVectors.load(Path()).centered_on(rounded.center)
    cosines = (loaded.look_up(words) * full.look_up(words)).sum(1)
    assert cosines[-50:].min() > 0.9999
    assert cosines[loaded.rows_of(words) >= 0].min() > cosine - 0.03
    assert cosines[:1000].mean() > cosine and (len(loaded.rows) == 4000) == all_kept
