import json
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import output_of, refusal

from squadxl import check
from squadxl.data.corpus import NO_LABEL, tokenize
from squadxl.data.examples import Example
from squadxl.data.readers.reading import read_dataset
from squadxl.data.text.cleaning import clean_text
from squadxl.data.text.tokens import Tokenizer

MISSING = object()


def write(*cases):
    rows = [
        {
            "context": context,
            "question": "Who?",
            "answers": [{"text": text} | ({} if start is MISSING else {"answer_start": start})],
        }
        for context, text, start in cases
    ]
    Path("input.json").write_text(json.dumps(rows))
    return Path("input.json")


@pytest.mark.parametrize(
    ("context", "text", "claimed", "start", "label"),
    [
        (" Ada won.", "Ada", 1, 1, "Ada"),
        ("😀😀 Ada won", "Ada", 5, 3, "Ada"),
        ("😀😀😀😀😀 Ada Ada", "Ada", 11, 6, "Ada"),  # the second lies nearer
        ("ééééééé Ada Ada", "Ada", 15, 8, "Ada"),  # UTF-8 bytes
        ("\n\n\n\n\nAda Ada", "Ada", 10, 5, "Ada"),  # counted with CRLF
        ("Bo Bo" + "\r\n" * 4 + "Bo", "Bo", 9, 13, "Bo"),  # counted with LF
        ("Ada met Bo. Ada won.", "Ada", 13, 12, "Ada"),
        ("Bo, Ada", "Ada", -1, 4, "Ada"),
        ("Bo, Ada", "Ada", 999, 4, "Ada"),
        ("Ada Ada", "Ada", "4", 4, "Ada"),
        ("Ada Ada", "Ada", "4.00E+00", 4, "Ada"),
        ("京北京北", "北", 3, 3, "京北京北"),  # right as it is, though one is at byte 3 too
        ("party art", "art", MISSING, 6, "art"),
        ("by Ada\u00a0King", "ada King ", 3, 3, "Ada\u00a0King"),
        ("in 1854.[3]", "1854", 3, 3, "1854"),
        ("1914\u20131918", "1914", 0, 0, "1914"),
        ("a supercar", "car", 7, 7, "supercar"),
        ("Ada won", "Ada", 0, 0, "Ada"),
        ("won by Ada", "Ada", 7, 7, "Ada"),
        ("by \u200bAda\u200b.", "Ada", 4, 4, "Ada"),
    ],
)
def test_offsets_are_repaired_and_labels_cover_the_answer(context, text, claimed, start, label):
    dataset = read_dataset(write((context, text, claimed)))
    (example,), corpus = dataset.examples, tokenize(dataset.examples)
    assert (example.context, example.answers[0].start) == (context, start)
    assert context[slice(*corpus.characters_of(0, *(corpus.labels[0] - 1)))] == label
    assert len(dataset.problems) == (claimed != start or not context.startswith(text, start))


def test_an_answer_that_cannot_be_found_is_never_made_unanswerable():
    dataset = read_dataset(write(("Bo won.", "Ada", 0)))
    assert dataset.examples[0].golds == ["Ada"]
    assert tokenize(dataset.examples).labels.tolist() == [[NO_LABEL, NO_LABEL]]
    assert [(each.id, each.kind) for each in dataset.problems] == [
        ("q1", "answer not in the context")
    ]


@pytest.mark.parametrize(
    "question", [" " * 30_000 + "Who won?", "Who\u00a0won?", "\ufeffWho \u200bwon\u200b?"]
)
def test_spaces_of_any_kind_give_the_plain_question(question):
    corpus = tokenize([Example("", question, "")])
    assert [corpus.words[word] for word in corpus.questions.words] == ["Who", "won", "?"]


@given(st.text())
def test_tokens_are_slices_of_the_text_in_order(text):
    tokenizer = Tokenizer()
    tokens = tokenizer([text])
    words = [list(tokenizer.words)[word] for word in tokens.words]
    assert words == [normalize("NFC", clean_text(text[a:b])[0]) for a, b in tokens.offsets]
    assert tokens.offsets.flatten().tolist() == sorted(tokens.offsets.flatten())
    covered = {at for start, end in tokens.offsets for at in range(start, end)}
    assert covered >= {at for at, character in enumerate(text) if character.isalnum()}


def test_composed_and_decomposed_accents_are_one_word():
    first, second = Tokenizer()(["Zo\u00eb Zoe\u0308"]).words
    assert first == second


def test_check_reports_and_repairs_without_touching_its_input(capsys):
    path = write(
        ("😀😀 Ada won", "Ada", 5), ("a supercar", "car", 7), ("Bo", "Ada", 0), ("Bo", "Bo", 0)
    )
    before = path.read_bytes()
    report = output_of(capsys, check, path, "--fixed", "fixed.json")
    assert (report["questions"], report["unanswerable_percent"], report["reachable_exact"]) == (
        4,
        0,
        50,
    )
    assert report["context_tokens"]["max"] == 4
    assert report["problem_counts"] == {"offset repaired": 1, "answer not in the context": 1}
    assert [problem["place"] for problem in report["problems"]] == ["line 1[0]", "line 1[2]"]
    assert read_dataset(Path("fixed.json")).examples == read_dataset(path).examples
    assert output_of(capsys, check, "fixed.json")["problem_counts"] == {
        "answer not in the context": 1
    }

    Path("link.json").symlink_to(path)
    assert "is an input" in refusal(capsys, check.main, [str(path), "--fixed", "link.json"])
    assert path.read_bytes() == before


def test_check_tells_an_answer_with_one_place_from_one_with_several(capsys):
    cases = {
        ("In 1902 and in 1902", "1902"): "is at 3: the first of 2 occurrences",
        ("In 1874", "1874"): "is at 3: the only occurrence",
        ("party art", "art"): "is at 6: the only occurrence",
        ("party carts", "art"): "is at 1: the first of 2 occurrences",
    }
    report = output_of(capsys, check, write(*((*case, MISSING) for case in cases)))
    for problem, said in zip(report["problems"], cases.values(), strict=True):
        assert problem["detail"].endswith(said)
