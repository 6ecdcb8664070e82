import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support.building import settings_of, words

from squadxl.data import corpus as corpus_module
from squadxl.data.batching.order import inference_batches, share_of_paragraphs, training_batches
from squadxl.data.corpus import tokenize, tokenize_cached
from squadxl.data.demo import demo_files
from squadxl.data.readers.reading import read_dataset
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.training.dataset import TrainDataset
from squadxl.training.inputs import prepare

LENGTHS = np.random.default_rng(0).integers(1, 400, 5003)


def test_the_demo_is_clean_a_third_unanswerable_and_dev_is_new():
    train, dev = map(read_dataset, demo_files(Path("data")).values())
    assert train.problems == dev.problems == []
    assert np.mean([not example.answers for example in dev.examples]) == pytest.approx(1 / 3)
    assert {e.context for e in train.examples}.isdisjoint(e.context for e in dev.examples)
    assert read_dataset(demo_files(Path("again"))["dev"]).sha256 == dev.sha256


def test_the_cache_goes_by_content_and_mends_itself(files, monkeypatch):
    made = []
    monkeypatch.setattr(corpus_module, "tokenize", lambda *a: made.append(1) or tokenize(*a))

    def prepared(name, source):
        Path(name).write_bytes((files / source).read_bytes())
        return tokenize_cached(read_dataset(Path(name)), Path("cache"))

    assert [len(prepared(*each)) for each in [("a", "dev.json"), ("b", "dev.json")]] == [30, 30]
    assert len(made) == 1
    next(Path("cache").glob("*/contexts.npz")).write_text("junk")
    assert len(prepared("a", "dev.json")) == 30
    assert len(prepared("a", "train.json")) == 72
    assert len(made) == 3


def test_an_epoch_has_each_example_once_in_batches_of_similar_length():
    batches = training_batches(LENGTHS, 16, seed=0, epoch=0)
    assert sorted(np.concatenate(batches)) == list(range(5003))
    assert sum(LENGTHS[batch].max() * len(batch) for batch in batches) < 1.05 * LENGTHS.sum()
    orders = [
        np.concatenate(training_batches(LENGTHS, 16, *key)) for key in [(0, 0), (0, 1), (1, 0)]
    ]
    assert [(order == np.concatenate(batches)).all() for order in orders] == [True, False, False]


def test_inference_drops_nothing_even_over_its_budget():
    batches = inference_batches(LENGTHS, 300)
    assert sorted(np.concatenate(batches)) == list(range(5003))
    assert all(len(batch) == 1 or LENGTHS[batch].max() * len(batch) <= 300 for batch in batches)


def test_shares_are_whole_paragraphs_and_nest():
    paragraph = np.arange(100).repeat(3)
    small, large = (share_of_paragraphs(paragraph, fraction, 0) for fraction in (0.07, 0.5))
    assert (small.sum(), large.sum(), len(set(paragraph[small]))) == (21, 150, 7)
    assert large[small].all()
    assert (small != share_of_paragraphs(paragraph, 0.07, 1)).any()


def test_the_vocabulary_comes_from_the_share_alone(files):
    examples = read_dataset(files / "train.json").examples
    corpus, chosen = tokenize(examples), np.arange(12, 48)
    used = {}
    for index in chosen:
        seen = tokenize([examples[index]]).words[1:]
        used.setdefault(examples[index].context, set()).update(map(str.lower, seen))
    counts = Counter(word for each in used.values() for word in each)
    expected = sorted((w for w in counts if counts[w] > 1), key=lambda w: (-counts[w], w))
    assert Vocabulary.count(corpus, chosen).words == expected


@pytest.mark.parametrize("answer", ["w0", "w399 w400", "w2900", "w2999"])
def test_a_long_context_is_trained_on_in_windows_that_hold_the_answer(answer):
    Path("long.json").write_text(
        json.dumps([{"context": words(3000), "question": "?", "answer": answer}])
    )
    settings = settings_of(
        "data.train=long.json",
        "data.dev=long.json",
        "data.overfit=true",
        "data.negatives=0",
        "vectors=random",
        "trainer.max_steps=9",
    )
    steps = TrainDataset(settings, prepare(settings), settings.architecture.build(300))
    for step in map(steps.__getitem__, range(len(steps))):
        step = steps.to_device(step, "cpu")
        first, last, batch = step.labels.start[0], step.labels.end[0], step.batch
        spelled = batch.words.characters[batch.context.ids[0, first - 1 : last]].tolist()
        assert batch.context.lengths == 400
        assert b" ".join(bytes(word).rstrip(b"\0") for word in spelled).decode() == answer
