import json
import subprocess
import sys
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import output_of, refusal

from squadxl import check, score
from squadxl.data.corpus import tokenize, tokenize_cached
from squadxl.data.examples import Example, Gold
from squadxl.data.readers.reading import read_dataset
from squadxl.data.text import languages
from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.tokens import Tokenizer
from squadxl.scoring.metrics import overlap

MILL = "山田は1854年に水車を建てた。佐藤はそれを1901年に売った。"


def words(text, language):
    corpus = tokenize([Example("", "", text)], language)
    return [corpus.words[word] for word in corpus.contexts.words]


def write_japanese():
    rows = [{"context": MILL, "question": "誰?", "answer": a} for a in ("山田", "佐藤", "1901年")]
    Path("ja.json").write_text(json.dumps(rows))
    return Path("ja.json")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "z.B. don't 山田は", "z. B. do n't 山田は"),
        ("de", "z.B. US-Dollar", "z.B. US-Dollar"),
        ("fr", "l'eau", "l' eau"),
        ("ja", "「Ada」は1901年\uff08ビル\uff09。", "「 Ada 」 は 1901 年 \uff08 ビ ル \uff09 。"),
        ("zh", "约3.5米,很高", "约 3.5 米 , 很 高"),
        ("ko", "서울에서 왔다.", "서 울 에 서 왔 다 ."),
        ("th", "ที่นี่", "ที่ นี่"),
    ],
)
def test_tokens(language, text, expected):
    assert words(text, language) == expected.split()
    assert words(normalize("NFD", text), language) == expected.split()


@given(st.text(st.characters() | st.sampled_from("山はั\u3099。 a")))
def test_character_tokens_are_slices_that_miss_no_letter(text):
    tokenizer = Tokenizer("ja")
    tokens = tokenizer([text])
    found = [list(tokenizer.words)[word] for word in tokens.words]
    assert found == [normalize("NFC", clean_text(text[a:b])[0]) for a, b in tokens.offsets]
    covered = [at for start, end in tokens.offsets for at in range(start, end)]
    assert covered == sorted(set(covered))
    assert set(covered) >= {at for at, character in enumerate(text) if character.isalnum()}


def test_every_language_has_the_rules_and_stemmer_that_it_names():
    import snowballstemmer
    import spacy

    for language in languages._LANGUAGES.values():
        assert (Path(spacy.__file__).parent / "lang" / language.rules).is_dir()
        assert language.stemmer in [None, *snowballstemmer.algorithms()]


def test_stems_and_sentence_ends_follow_the_language():
    def lexicon(text, language):
        return tokenize([Example("", "", text)], language).lexicon

    assert [len(set(lexicon("Haus Häuser", code).stem[1:])) for code in ("de", "en")] == [1, 2]
    assert lexicon("山。", "ja").ends_sentence.tolist() == [False, False, True]


def test_japanese_labels_and_the_cache_go_by_the_language():
    dataset = read_dataset(write_japanese())

    def labels(language):
        corpus = tokenize_cached(dataset, Path("cache"), language)
        return [MILL[slice(*corpus.characters_of(n, *(corpus.labels[n] - 1)))] for n in range(3)]

    assert labels("en") != labels("ja") == ["山田", "佐藤", "1901年"]


def test_the_cache_goes_by_the_columns():
    Path("input").write_text(json.dumps({"context": "a b", "other": "a b c", "question": "?"}))
    datasets = [read_dataset(Path("input"), given) for given in ({}, {"context": "other"})]
    assert [tokenize_cached(each, Path("cache")).context_lengths[0] for each in datasets] == [2, 3]


@pytest.mark.parametrize(
    ("language", "gold", "prediction", "exact", "f1"),
    [
        ("zh", "北京大学", "北京。", 0, 2 / 3),
        ("zh", "1901 年", "《1901年》", 1, 1),
        ("ja", "Adaのビル", "ada", 0, 0.4),
        ("de", "die „Mühle“", "Mühle", 1, 1),
        ("de", "an Land", "Land", 0, 2 / 3),
        ("en", "北京大学", "北京", 0, 0),
        ("en", "“mill”", "mill", 0, 0),
    ],
)
def test_scores_are_mlqas_but_for_english(language, gold, prediction, exact, f1):
    assert overlap(prediction, [gold], language) == pytest.approx((exact, f1))


def test_check_and_score_take_a_language_and_refuse_without_one(capsys):
    path = str(write_japanese())
    Path("guess.json").write_text(json.dumps({"q1": "山", "q2": "佐", "q3": "年"}))
    for command, arguments, key, right in [
        (check, [path], "reachable_exact", 100),
        (score, [path, "guess.json"], "f1", 200 / 3),
    ]:
        assert "--language zh" in refusal(capsys, command.main, arguments)
        command.main([*arguments, "--language", "ja"])
        out, err = capsys.readouterr()
        assert json.loads(out)[key] == pytest.approx(right) and "data.language" not in err
        assert "'jp' is not known" in refusal(capsys, command.main, [*arguments, "--language=jp"])


def test_check_prints_other_scripts_as_they_are(capsys):
    Path("input").write_text(json.dumps([{"id": "山\ud800", "context": "", "question": "?"}]))
    check.main(["input"])
    assert '"山\\ud800"' in capsys.readouterr().out
    assert output_of(capsys, check, "input")["problems"][0]["id"] == "山\ud800"


def test_english_that_quotes_a_name_gets_no_warning(capsys):
    example = Example("", "Who?", "The mill was built by Yamada (山田).", (Gold("Yamada", 22),))
    Path("input").write_text(json.dumps(example._asdict() | {"answers": "Yamada"}))
    check.main(["input"])
    assert not capsys.readouterr().err


def test_packages_for_raw_text_are_imported_only_when_needed():
    modules = (
        "data.corpus",
        "data.readers.reading",
        "data.lengths",
        "inference.predictor",
        "evaluate",
    )
    program = (
        f"import sys, {', '.join(f'squadxl.{name}' for name in modules)};"
        "print({'spacy', 'snowballstemmer', 'pyarrow', 'requests'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
