import numpy as np
import pytest
from support.building import settings_of
from support.running import assert_same_end, merged, read, refusal, train
from support.vector_file import write_vector_file

from squadxl import Reader
from squadxl.data.corpus import tokenize
from squadxl.data.vectors import table as vectors_module
from squadxl.training.inputs import prepare

ASKED = ("Where does Bo live?", "Ada plays the oboe. Bo lives in Port Kala.")


@pytest.fixture(autouse=True)
def _a_file_longer_than_its_first_rows(monkeypatch):
    monkeypatch.setattr(vectors_module, "_FIRST_ROWS", 20)


def inputs_of(*overrides):
    return prepare(settings_of(*merged(overrides)))


@pytest.mark.parametrize("kind", ["spacy", "glove", "random"])
def test_the_centre_is_the_mean_token_of_the_share_trained_on(tiny, files, kind):
    path = write_vector_file("vectors.txt", files)
    inputs = inputs_of(*tiny, f"vectors={kind}", f"vectors.path={path}", "data.fraction=0.3")
    examples = inputs.splits["train"].dataset.examples
    share = tokenize([examples[index] for index in inputs.trained_on])
    tokens = [share.words[word] for word in (*share.contexts.words, *share.questions.words)]
    rows = inputs.vectors.rows_of(tokens)
    mean = inputs.vectors.table[rows[rows >= 0]].mean(0, dtype=float)
    assert inputs.metadata.vectors.center == pytest.approx(mean, rel=1e-6)
    assert inputs.describe()["vectors"]["coverage"] == pytest.approx(np.mean(rows >= 0))
    known = np.flatnonzero(rows >= 0)[0]
    centred = inputs.vectors.table[rows[known]] - mean
    assert inputs.vectors.look_up(tokens)[known] == pytest.approx(
        centred / np.linalg.norm(centred), abs=1e-5
    )


def test_two_row_orders_give_one_run_and_either_opens_it(tiny, files):
    for name, order in (("one", 1), ("other", 2)):
        write_vector_file(f"{name}.txt", files, order)
        train(name, *tiny, f"vectors.path={name}.txt", "trainer.max_steps=3")
    assert_same_end("one", "other")
    assert len({read(f"{n}/run.json")["vectors"]["fingerprint"] for n in ("one", "other")}) == 1
    answers = [Reader.load("one", vectors=f"{n}.txt").answer(*ASKED) for n in ("one", "other")]
    assert answers[0] == answers[1]


def test_each_model_keeps_its_own_centre(tiny, files):
    short = [*tiny, f"vectors.path={write_vector_file('v.txt', files)}", "trainer.max_steps=2"]
    train("one", *short, "data.fraction=0.2")
    train("other", *short)
    Reader.load("one").export("export")
    centre = read("export/squadxl.json")["vectors"]["center"]
    starts = ["one", "one/checkpoints/best.ckpt", "export"]
    tiny = [each for each in tiny if not each.startswith("vectors")]
    tuned = [inputs_of(*tiny, f"init_from={start}") for start in starts]
    assert [each.vectors.center.tolist() for each in tuned] == [centre] * 3
    digests = {each.describe()["init_from"] for each in tuned}
    assert len(digests) == 1
    assert inputs_of(*tiny, "init_from=other").describe()["init_from"] not in digests
    pair = [Reader.load(*names).answer(*ASKED) for names in (("one", "other"), ("other", "one"))]
    assert pair[0].no_answer_probability == pytest.approx(pair[1].no_answer_probability, rel=1e-6)


def test_vectors_that_match_no_word_are_refused_with_their_keys(tiny, files, capsys):
    path = write_vector_file("vectors.txt", files)
    path.write_text("".join(f"/c/en/{line}" for line in path.read_text().splitlines(True)))
    message = refusal(capsys, train, "run", *tiny, f"vectors.path={path}")
    assert "0.0%" in message and "'/c/en/" in message
