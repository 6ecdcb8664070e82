"""Training on long contexts: joined paragraphs, negative windows, and batches by tokens."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.building import settings_of, words
from support.running import assert_same_end, curve, merged, read, refusal, train

from squadxl import Reader, prepare
from squadxl.data.batching.order import batch_sizes, count_batches, epoch_batches
from squadxl.data.text.cleaning import clean_text
from squadxl.report import cli as report
from squadxl.training import inputs
from squadxl.training.dataset import TrainDataset

ARTICLES = {
    title: [f"{title}{n} keeps pet{title}{n} , {words(8)} ." for n in range(8)] for title in "AB"
}
ARTICLES["A"][6] = f"A6 envies A1 , {words(8)} ."


def write_articles():
    rows = [
        {
            "title": title,
            "context": text,
            "question": f"What has {text.split()[0]} ?",
            "answer": text.split()[2],
        }
        for title, paragraphs in ARTICLES.items()
        for text in paragraphs
    ]
    Path("articles.json").write_text(json.dumps(rows))
    return "data.train=articles.json"


def write_long(length, answers):
    rows = [{"context": words(length), "question": f"Which {n}?", "answer": n} for n in answers]
    Path("long.json").write_text(json.dumps(rows))
    return "data.train=long.json"


def dataset_of(*overrides):
    settings = settings_of(*merged(overrides))
    return TrainDataset(settings, inputs.prepare(settings), settings.architecture.build(16))


def read_windows(dataset):
    """Each example of each batch: the words that are read, and those that are labelled."""
    for step in map(dataset.__getitem__, range(len(dataset))):
        host, labels = step.batch.indices, step.labels
        for ids, length, start, end in zip(
            host.context, host.context_lengths, labels.start, labels.end, strict=True
        ):
            text = [labels.words[word] for word in ids[:length]]
            yield text, text[start - 1 : end] if start else []


@pytest.mark.parametrize("leave_out", [0.0, 0.99])
def test_a_document_is_paragraphs_of_one_article_in_order_with_the_confusing_one(tiny, leave_out):
    keys = {"share": 1, "tokens": 40, "confusing": 1, "leave_out": leave_out}
    joining = ["augment=document", *(f"augment.document.{k}={v}" for k, v in keys.items())]
    augmenter, own = dataset_of(*tiny, write_articles(), *joining).augmenter, ARTICLES["A"][1]
    documents = {augmenter.augment(1, epoch, 0)[0] for epoch in range(10)}
    assert len(documents) > 1
    for document in documents:
        parts = document.context.split("\n\n")
        assert parts == [text for text in ARTICLES["A"] if text in parts]
        assert len(parts) == 3 and ARTICLES["A"][6] in parts
        assert (own in parts, document.golds) == ((False, []) if leave_out else (True, ["petA1"]))


@pytest.mark.parametrize("chance", [0, 1])
def test_an_unanswerable_question_is_joined_by_its_own_chance(tiny, chance):
    data, rows = write_articles(), read("articles.json")
    rows[1]["answer"] = ""
    Path("articles.json").write_text(json.dumps(rows))
    keys = ["augment.document.share=1", f"augment.document.unanswerable={chance}"]
    augmenter = dataset_of(*tiny, data, "augment=document", *keys).augmenter
    joined = ["\n\n" in augmenter.augment(row, 0, 0)[0].context for row in (0, 1)]
    assert joined == [True, bool(chance)]


def test_a_document_that_would_be_cut_again_is_refused(tiny, capsys):
    said = refusal(capsys, train, "run", *tiny, "augment=document", "data.max_context_tokens=400")
    assert "Raise data.max_context_tokens" in said


def test_an_augmentation_may_start_late(tiny):
    run = train("run", *tiny, "augment=document", "augment.document.start=0.5")
    assert [share > 0 for _, share in curve(run, "train/synthetic_share")] == [0, 0, 1, 1]


@pytest.mark.parametrize("answer", ["w0", "w19 w20", "w50 w51 w52", "w99"])
@pytest.mark.parametrize("negatives", [0, 0.25])
def test_a_window_holds_the_whole_answer_or_none_of_it(tiny, answer, negatives):
    long = [write_long(100, [answer]), "data.max_context_tokens=20", "trainer.max_steps=200"]
    windows = list(read_windows(dataset_of(*tiny, *long, f"data.negatives={negatives}")))
    for text, labelled in windows:
        assert len(text) == 20
        assert labelled == [word for word in text if word in answer.split()] in ([], answer.split())
    assert np.mean([not labelled for _, labelled in windows]) == pytest.approx(negatives, abs=0.02)
    if negatives:
        assert len({word for text, _ in windows for word in text}) > 90


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=60), st.integers(1, 16))
def test_an_epoch_has_each_example_once_in_batches_that_fit(lengths, size):
    lengths = np.array(lengths)
    sizes = batch_sizes(lengths, size, 100)
    for epoch in (0, 1):
        batches = epoch_batches(lengths, sizes, 0, epoch)
        assert len(batches) == count_batches(sizes)
        assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
        for batch in batches:
            assert len(batch) == 1 or len(batch) * max(lengths[batch].max(), 100) <= size * 100


def test_fine_tuning_on_answerable_questions_keeps_the_model_abstaining(run, tiny, files):
    articles = read(files / "train.json")
    for paragraph in articles["data"][0]["paragraphs"]:
        paragraph["qas"] = [each for each in paragraph["qas"] if each["answers"]]
    Path("answerable.json").write_text(json.dumps(articles))
    contexts = [each["context"] for each in read(files / "dev.json")["data"][0]["paragraphs"]]
    questions = [each["qas"][0]["question"] for each in articles["data"][0]["paragraphs"][:5]]

    def abstentions(folder, *overrides):
        own = [f"init_from={run}", "data.train=answerable.json", "trainer.max_steps=60"]
        last = train(folder, *tiny, *own, "optim.lr=0.01", *overrides) / "checkpoints/last.ckpt"
        return sum(not each.text for each in Reader.load(last).answer_batch(questions, contexts))

    assert abstentions("forgetful", "data.negatives=0") == 0
    assert abstentions("default") >= 3


def test_fine_tuning_on_one_context_needs_room_for_a_window_without_the_answer(run, tiny, capsys):
    tuning = [*tiny, f"init_from={run}", write_long(60, ["w3", "w50"]), "trainer.max_steps=1"]
    assert "data.negatives=0" in refusal(capsys, train, "short", *tuning)
    train("long", *tuning, "data.max_context_tokens=30")
    assert "another context" not in capsys.readouterr().err


def test_a_report_shows_negatives_of_zero_as_zero(tiny, capsys):
    for share in (0, 0.5):
        train(f"runs/{share}", *tiny, f"data.negatives={share}", "trainer.max_steps=1")
    report.main(["runs", "--baseline", "data.negatives=0"])
    assert "data.negatives=null" not in capsys.readouterr().out


def test_abbreviations_in_a_script_without_case_stay_capitals():
    line = "他在 NASA 和 IBM 以及 MIT 工作"
    assert clean_text(line)[0] == line


def test_documents_resume_exactly_from_a_bundle_and_in_parts(tiny, monkeypatch):
    rows = [
        {"context": words(length, 1000 * n), "question": "Which?", "answer": f"w{1000 * n + 7}"}
        for n, length in enumerate([12, 14, 16, 30, 35, 40, 70, 200, 300])
    ]
    Path("mixed.json").write_text(json.dumps(rows))
    kinds = ["augment=[document,lowercase]", "augment.document.tokens=30", "dropout=none"]
    limits = ["data.max_context_tokens=100", "data.tokens_per_example=30", "optim=adadelta"]
    size = ["data.batch_size=4", "trainer.max_steps=10"]
    command = merged(
        [
            *tiny,
            "+callbacks.stop._target_=support.own.Stop",
            "data.train=mixed.json",
            *kinds,
            *limits,
            *size,
        ]
    )
    whole = train("whole", *command)
    assert read(whole / "run.json")["examples"] == 18  # two epochs, of 1 + 1 + 3 batches

    parts = ["data.batch_size=2", "trainer.accumulate_grad_batches=2"]
    assert_same_end(train("parts", *command, *parts), whole, 1e-5)
    prepare.main([*command, "--out=bundle"])
    monkeypatch.setenv("STOP_AT", "batch_end:4")
    with pytest.raises(SystemExit):
        train("resumed", *command, "data.bundle=bundle")
    monkeypatch.delenv("STOP_AT")
    assert_same_end(train("resumed", *command, "data.bundle=bundle"), whole)


def test_capitals_are_read_as_lower_case_with_their_own_offsets(run):
    asked = "Where does Ada live?", "Bo plays the oboe.\nAda lives in Oslo."
    reader = Reader.load(run)
    shouted, quiet = (
        reader.answer(*map(case, asked), threshold=1) for case in (str.upper, str.lower)
    )
    assert (shouted.text, shouted.probability) == (quiet.text.upper(), quiet.probability)
    assert (
        reader.answer("Who?", "NASA LEFT").probability
        != reader.answer("Who?", "nasa left").probability
    )


def test_lower_casing_keeps_the_answer_in_place(tiny):
    lowering = ["augment=lowercase", "augment.lowercase.share=1", "augment.lowercase.context=0.5"]
    augmenter = dataset_of(*tiny, write_articles(), *lowering).augmenter
    made = [augmenter.augment(1, epoch, 0)[0] for epoch in range(20)]
    assert {each.question for each in made} == {"what has a1 ?", "what has a1"}
    assert {each.answers for each in made} == {(("petA1", 9),), (("peta1", 9),)}


def test_joining_needs_a_title_with_two_paragraphs(tiny, capsys):
    alone = merged([*tiny, write_long(30, ["w3", "w4"]), "augment=document"])
    assert "no title has two" in refusal(capsys, train, "run", *alone)
