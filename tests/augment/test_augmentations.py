"""What each augmentation writes."""

import json
import re
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import merged

from squadxl.augment import EDA, Example, Gold, Unanswerable, edit_context
from squadxl.augment.phrases import Parser
from squadxl.launch.config import compose_job
from squadxl.training.augmenter import Augmenter
from squadxl.training.inputs import prepare
from squadxl.training.settings import Settings

KINDS = ["cloze", "unanswerable", "eda", "distractor", "crop"]
BRIDGE = (
    "The first bridge over the Velm was built in 1874 by Ada Korr, a self-taught engineer. "
    "It carried 1,200 carts a day (mostly grain) and cost $3 million. After the flood of 4 May "
    "1902, Bo Tarn's firm raised a steel arch.[2] "
    "Now cafe\u0301s line the  old road to Port Ise!"
)
ASKED = {
    "Who built the first bridge over the Velm?": "Ada Korr",
    "When did Ada Korr build the bridge?": "1874",
    "How many carts did the bridge carry in 1874?": "1,200",
    "What was raised by Bo Tarn's firm?": "a steel arch",
    "What did the carts carry": "grain",
    "Who painted the bridge?": "",
}


def augmenter_of(rows, *overrides):
    Path("train.json").write_text(json.dumps(rows))
    Path("dev.json").write_text(json.dumps([{"context": "Dev", "question": "Q", "answer": "Dev"}]))
    data = ["data.train=train.json", "data.dev=dev.json", "vectors=random"]
    settings = Settings.parse(compose_job(merged([*data, *overrides])).config)
    return Augmenter(settings.build_augmentations(), prepare(settings), settings.seed)


def bridge(*overrides):
    rows = [{"context": BRIDGE, "question": q, "answer": a} for q, a in ASKED.items()]
    return augmenter_of(rows, *overrides)


def made_by(augmenter, epochs=40):
    """Pairs of a real example and what became of it, without the pipeline's own checks."""
    (stage,) = augmenter.pipeline.stages
    pairs = [
        (real, stage.augmentation(real, Random(f"{epoch} {index}")))
        for epoch in range(epochs)
        for index, real in augmenter.examples.items()
    ]
    made = [(real, made) for real, made in pairs if made is not None]
    assert len(made) > len(pairs) / 4
    return made


def words(text):
    return set(re.findall(r"\w+", text.lower()))


@pytest.mark.parametrize("kind", KINDS)
def test_every_answer_is_its_contexts_own_slice(kind):
    for real, made in made_by(bridge(f"augment={kind}")):
        assert made != real
        for text, start in made.answers:
            assert text and made.context[start : start + len(text)] == text
        if kind in ("eda", "distractor", "crop"):
            assert made.golds == real.golds


def test_a_crop_keeps_the_answers_sentence_and_the_one_most_like_the_question():
    sentences = [
        "Dr. A. Korr drew the plans. ",
        "The mill ground barley. ",
        'Bo called it "the barn." ',
        "A storm took its roof.",
    ]
    context, filler = "".join(sentences), {"context": "la " * 999, "question": "?", "answer": ""}
    asked = {
        ("What ground barley after the plans?", "The mill"): [0, 1],
        ("Who fixed a roof after storms?", "Korr"): [0, 3],
        ("Who took the barn's roof?", ""): [2, 3],
        ("What plans?", 'barley. Bo called it "the barn." A storm'): [1, 2, 3],
    }
    rows = [{"context": context, "question": q, "answer": a} for q, a in asked]
    augmenter = augmenter_of([*rows, filler], "augment=crop", "data.language=en")
    for index, kept in enumerate(asked.values()):
        made, _ = augmenter.augment(index, 0, 0.0)
        assert made.context == "".join(sentences[n] for n in kept)
    assert augmenter.augment(len(rows), 0, 0.0)[1] == []


@pytest.mark.parametrize(
    ("context", "question", "kept"),
    [
        ("It rained. Mrs. Smith sold it. Bo left.", "Who sold it?", "Mrs. Smith sold it. "),
        ("Bo left the UK. He sold it. It rained.", "Who sold it?", "He sold it. "),
        ("It rained.[2] Bo sold it.Then he left.", "Who sold it?", "Bo sold it.Then he left."),
        ("A comet fell. Bo came. Ada is coming.", "Who comes?", "Ada is coming."),
    ],
)
def test_a_crop_finds_sentences_and_stems_as_the_model_does(context, question, kept):
    rows = [{"context": context, "question": question, "answer": ""}]
    filler = {"context": "la " * 999, "question": "?", "answer": "la"}
    augmenter = augmenter_of(
        [*rows, filler], "augment=crop", "augment.crop.sentences=1", "data.language=en"
    )
    assert {augmenter.augment(0, epoch, 0.0)[0].context for epoch in range(8)} == {kept}


def test_phrases_are_names_dates_numbers_and_noun_phrases():
    source = bridge("augment=cloze").pipeline.stages[0].augmentation.source
    passage = source.shared(Parser)(BRIDGE)
    found = {" ".join(passage.words_of(phrase)): phrase.kind for phrase in passage.phrases}
    expected = {"Ada Korr": "name", "Port Ise": "name", "1874": "date", "4 May 1902": "date"}
    expected |= {"1,200": "number", "$ 3 million": "number", "flood": "common"}
    assert expected.items() <= found.items()
    assert len(passage.sentences) == 4


def test_a_cloze_question_fits_its_answer_and_does_not_give_it_away():
    made = [made for _, made in made_by(bridge("augment=cloze"))]
    for answer, wh in (("1874", "when"), ("1,200", "many")):
        asking = [each.question for each in made if each.golds == [answer]]
        assert asking and all(wh in words(question) for question in asking)
    assert not any("korr" in words(each.question) for each in made if "Korr" in each.golds[0])
    assert len({each.question for each in made}) > 0.9 * len(made)
    assert all(each.context == BRIDGE for each in made)


@pytest.mark.parametrize(
    ("change", "question", "expected"),
    [
        ("antonym", 0, {"last", "destroyed", "under"}),
        ("swap", 1, {"bo tarn", "ise port"}),
        ("negate", 3, {"not"}),
    ],
)
def test_an_unanswerable_question_differs_by_one_change(change, question, expected):
    augmenter = bridge("augment=unanswerable")
    weights = {"swap": 0, "swap_common": 0, "negate": 0, "antonym": 0, change: 1}
    one_kind = Unanswerable(**weights)
    one_kind.setup(augmenter.pipeline.stages[0].augmentation.parse.source)
    made = [one_kind(augmenter.examples[question], Random(n)) for n in range(30)]
    real = words(augmenter.examples[question].question)
    assert {" ".join(sorted(words(each.question) - real)) for each in made} == expected
    assert all(each.answers == () and each.context == BRIDGE for each in made)
    assert one_kind(augmenter.examples[5], Random(0)) is None


def test_a_distractor_is_one_more_sentence_with_the_questions_words_and_no_right_answer():
    augmenter = bridge("augment=distractor")
    places = set()
    for real, made in made_by(augmenter):
        at = next(n for n in range(len(BRIDGE), -1, -1) if made.context.startswith(BRIDGE[:n]))
        length = len(made.context) - len(BRIDGE)
        assert made.context[at + length :] == BRIDGE[at:] and made.question == real.question
        added = words(made.context) - words(BRIDGE) | words(
            made.context[max(at - 9, 0) : at + length]
        )
        assert added & words(real.question)
        assert all(made.context.count(gold) == BRIDGE.count(gold) for gold in real.golds)
        places.add(at == len(BRIDGE))
    assert places == {True, False}


def test_eda_replaces_by_neighbours_of_the_training_text_and_spares_what_decides_the_label():
    near = {"carts": "grain", "firm": "engineer"}
    table = {"wagons": [1, 0, 0, 0], "carts": [1, 0, 0, 0], "grain": [1, 0.1, 0, 0]}
    table |= {"firm": [0, 1, 0, 0], "engineer": [0, 1, 0.1, 0], "day": [0, 0, 1, 0]}
    Path("v.txt").write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in table.items()))
    augmenter = bridge("augment=eda", "vectors=glove", "vectors.path=v.txt")
    source, real = augmenter.pipeline.stages[0].augmentation.source, augmenter.examples[0]
    assert {word: [other] for word, other in near.items()} == {
        w: source.neighbours(w) for w in near
    }

    def always(change):
        eda = EDA(**{"delete": 0.0, "swap": 0.0, "replace": 0.0, change: 0.999}, side="both")
        eda.setup(source)
        return eda(real, Random(0))

    assert "1,200 grain a day" in always("replace").context
    assert always("delete").question.split() == ["Who", "built", "first", "over", "Velm?"]
    swapped = always("swap")
    assert swapped.context != BRIDGE and sorted(swapped.context.split()) == sorted(BRIDGE.split())
    real = real._replace(context="The Velm (\u5ddd, river)", answers=())
    assert always("delete").context == real.context


@pytest.mark.parametrize("kind", KINDS[:-1])  # a crop adds no text
def test_no_text_from_outside_the_subset_is_used(kind):
    """Each paragraph has words of its own, and every word's neighbours are in the others."""
    tags = ["".join(letters) for letters in zip("bcdfghjklm", "aeiouaeiou", strict=True)]
    rows = [
        {
            "context": f"In {1900 + n}, Zq{tag}ra sold the zq{tag}lo to Zq{tag}mi. Zq{tag}su came.",
            "question": question.format(tag),
            "answer": answer.format(tag),
        }
        for n, tag in enumerate(tags)
        for question, answer in [
            ("Who sold the zq{0}lo to Zq{0}mi zq{0}ly?", "Zq{0}ra"),
            ("What zq{0}ty did Zq{0}ra sell?", "zq{0}lo"),
        ]
    ]
    ends = ("ra", "lo", "mi", "su", "ly", "ty")
    lines = [
        f"zq{t}{e} {' '.join(str(int(e == other)) for other in ends)}\n" for t in tags for e in ends
    ]
    Path("v.txt").write_text("".join(lines))
    overrides = ["data.fraction=0.5", "vectors=glove", "vectors.path=v.txt", f"augment={kind}"]
    augmenter = augmenter_of(rows, *overrides)

    def marks(examples):
        text = " ".join(f"{each.question} {each.context}" for each in examples)
        return set(re.findall(r"zq..|19\d\d|dev", text.lower()))

    inside = marks(augmenter.examples.values())
    assert len(inside) == 10
    pairs = made_by(augmenter)
    assert marks(made for _, made in pairs) == inside
    if kind != "unanswerable":  # the others do borrow from other paragraphs
        assert any(marks([made]) - marks([real]) for real, made in pairs)


@given(
    st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 2), st.text("ab ", max_size=3)), max_size=4
    )
)
def test_edits_keep_the_answer_or_are_refused(drawn):
    example = Example("1", "Who?", "so Ada won it", (Gold("Ada", 3),))
    edits = sorted((start, start + length, text) for start, length, text in drawn)
    clash = any(a[1] > b[0] for a, b in zip(edits, edits[1:], strict=False))  # noqa: RUF007
    if clash or any(start < 6 and end > 3 for start, end, _ in edits):
        with pytest.raises(ValueError, match="edit"):
            edit_context(example, edits)
        return
    expected = example.context
    for start, end, text in reversed(edits):
        expected = expected[:start] + text + expected[end:]
    edited = edit_context(example, edits)
    assert edited.context == expected
    assert edited.answers == (Gold("Ada", expected.index("Ada")),)
