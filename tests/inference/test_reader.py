import csv
import io
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.building import FAMILIES, VECTOR_WIDTH, settings_of, shrunk, words
from support.running import output_of, read, refusal, snapshot
from torch import nn

from squadxl import Reader, SpanLogits, SquadxlError, evaluate, predict, score
from squadxl.data.corpus import tokenize
from squadxl.data.examples import Example, Gold
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.inference.evaluation import Evaluation
from squadxl.inference.predictor import Predictor, TrainedModel

QUESTION, CONTEXT = "When was Bozora born?", "  Bozora was born in 1854. Kima lives in Port Ren."


@pytest.fixture(scope="module")
def reader(run):
    return Reader.load(run, device="cpu")


@given(st.text(), st.text(st.characters(exclude_categories=[])))
def test_an_answer_is_the_contexts_own_slice(reader, question, context):
    answer = reader.answer(question, context, n_best=3, threshold=1)
    assert answer.text == answer.forced_text
    assert 0 <= answer.no_answer_probability <= 1
    for span in answer.n_best:
        assert span.text == context[span.start : span.end] != ""


def test_a_batch_equals_its_questions_one_by_one(reader):
    pairs = [(QUESTION, CONTEXT), ("Who?", CONTEXT * 9), (" ", CONTEXT), (QUESTION, "")]
    together = reader.answer_batch(*zip(*pairs, strict=True), n_best=2)
    for answer, pair in zip(together, pairs, strict=True):
        alone = reader.answer(*pair, n_best=2)
        assert (answer.text, answer.forced_text) == (alone.text, alone.forced_text)
        assert answer.no_answer_probability == pytest.approx(alone.no_answer_probability, abs=1e-4)
    assert [answer.forced_text for answer in together[2:]] == ["", ""]
    assert reader.answer_batch([], []) == []


@pytest.mark.parametrize(
    "arguments",
    [("Who?", "Ada."), (["Who?"], []), (["Who?"], [None]), (None, None), (iter("a"), iter("b"))],
)
def test_a_wrong_call_is_explained(reader, arguments):
    with pytest.raises(SquadxlError):
        reader.answer_batch(*arguments)


def test_a_wrong_type_is_explained(reader, run):
    with pytest.raises(SquadxlError, match="tuned_threshold"):
        reader.answer("Who?", "Ada", threshold="tuned")
    with pytest.raises(SquadxlError, match="of its own"):
        Reader.load([run, run])
    with pytest.raises(SquadxlError, match="Give one of them: 'run'"):
        Reader.load(run.parent)


@pytest.mark.parametrize("value", [None, 0, "3", 2.5])
def test_a_wrong_count_is_explained(reader, value):
    with pytest.raises(SquadxlError, match="n_best"):
        reader.answer("Who?", "Ada", n_best=value)


@pytest.mark.parametrize("name", ["vectors", "trust", "device", "max_answer_tokens"])
def test_a_wrong_option_is_explained(run, name):
    with pytest.raises(SquadxlError, match=name):
        Reader.load(run, **{name: 2.5})


def test_answering_leaves_the_programs_precision_flags_alone(reader, request):
    matmul, during = torch.backends.cuda.matmul, []
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"  # reading allow_tf32 now raises
    model = reader._members[0].model
    hook = model.register_forward_hook(lambda *_: during.append(matmul.fp32_precision))
    with hook, ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(reader.answer, [QUESTION] * 8, [CONTEXT] * 8))
    assert len(set(answers)) == 1
    assert [*during, matmul.fp32_precision] == ["tf32"] * 9


def test_the_reader_imports_neither_lightning_nor_hydra(run):
    program = (
        f"import sys; from squadxl import Reader; Reader.load({str(run)!r}).answer('Who?', 'Ada');"
        "print(sorted({'pytorch_lightning', 'hydra', 'omegaconf', 'torch'} & set(sys.modules)))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['torch']"
    )


class Oracle(nn.Module):
    """Points at the year. It is sure enough to answer only when `null` is low."""

    def __init__(self, null):
        super().__init__()
        self.null, self.longest = nn.Parameter(torch.tensor(null)), 0

    def forward(self, batch):
        self.longest = max(self.longest, batch.context.ids.shape[1])
        logits = 20 * batch.words.shape[batch.context.ids][:, :, 3] - 20.0
        logits = nn.functional.pad(logits, (1, 0), value=self.null.item())
        return SpanLogits(logits, logits)


def predictions(models, examples, architecture=None):
    architecture = architecture or settings_of().architecture
    vectors = WordVectors.random(VECTOR_WIDTH)
    members = [
        TrainedModel(model.eval(), architecture, Vocabulary([]), vectors) for model in models
    ]
    return Predictor(members, examples, tokenize(examples)).predict()


def test_windows_find_an_answer_wherever_it_lies():
    places = [0, 199, 200, 399, 400, 2900, 2999]
    contexts = [f"{words(at)} 1854 {words(2999 - at)}" for at in places] + [words(3000), "1854"]
    model = Oracle(-1.0)
    found = predictions([model], [Example("", "When?", context) for context in contexts])
    assert [found[n].answer.start for n in range(9)] == [
        None if "1854" not in context.split() else f" {context} ".index(" 1854 ")
        for context in contexts
    ]
    assert model.longest == 400


@pytest.mark.parametrize("family", FAMILIES)
def test_no_tensor_grows_with_the_square_of_a_long_document(family):
    architecture, largest = (
        settings_of(*shrunk(family), "data.max_context_tokens=40").architecture,
        [],
    )
    model = architecture.build(VECTOR_WIDTH)

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            largest[-1] = max(largest[-1], result.numel() if torch.is_tensor(result) else 0)
            return result

    for length in (750, 3000):
        largest.append(0)
        with Watch():
            assert predictions([model], [Example("", "Who?", words(length))], architecture)[
                0
            ].answer.n_best
    assert largest[1] < 4.2 * largest[0]


def test_an_ensemble_averages_probabilities():
    examples = [Example("", "When?", "in 1854")]
    answer = predictions([Oracle(np.log(9)), Oracle(np.log(1 / 4))], examples)[0].answer
    span, null = ((0.1 + 0.8) / 2) ** 2, ((0.9 + 0.2) / 2) ** 2
    assert np.exp(answer.n_best[0].score) == pytest.approx(span)
    assert answer.n_best[0].probability == pytest.approx(span / (span + null))
    assert (answer.text, answer.probability) == ("", pytest.approx(null / (span + null)))


def test_the_best_threshold_is_reported_apart_from_the_plain_score():
    examples = [Example("a", "When?", "1854", (Gold("1854", 0),)), Example("b", "Why?", "1854", ())]
    found = {
        n: predictions([Oracle(np.log(p / (1 - p)) / 2)], examples)[n]
        for n, p in enumerate((0.6, 0.9))
    }
    metrics = Evaluation(examples, found).metrics
    assert [metrics[key] for key in ("exact", "best_exact", "forced_f1", "AvNA")] == [
        50,
        100,
        100,
        50,
    ]
    assert metrics["best_exact_thresh"] == pytest.approx(0.6)


class TestCommands:
    def test_one_question(self, run, reader, capsys):
        Path("passage.txt").write_bytes(f"\r\n{CONTEXT}".encode("utf-8-sig"))
        asked = [run, run, "--question", QUESTION, "--threshold", 1, "--device", "cpu"]
        given = output_of(capsys, predict, *asked, "--context", CONTEXT)
        from_file = output_of(capsys, predict, *asked, "--context-file", "passage.txt")
        assert given["text"] == from_file["text"] == reader.answer(QUESTION, CONTEXT).forced_text
        assert (from_file["start"], len(given["n_best"])) == (given["start"] + 2, 5)

    def test_questions_are_read_one_a_line(self, run, reader, capsys, monkeypatch):
        Path("passage.txt").write_text(CONTEXT)
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{QUESTION}\n\nWhere does Kima live?"))
        predict.main([str(run), "--context-file", "passage.txt"])
        printed = map(json.loads, capsys.readouterr().out.splitlines())
        assert [answer["no_answer_probability"] for answer in printed] == [
            reader.answer(question, CONTEXT).no_answer_probability
            for question in (QUESTION, "Where does Kima live?")
        ]

    def test_several_runs_on_several_files(self, run, files, capsys):
        shutil.copy(run / "checkpoints" / "best.ckpt", "weights")
        paths = files / "dev.json", files / "train.json"
        scores = output_of(capsys, evaluate, run, "weights", *paths, "--out", "out")
        assert scores == {name: read(f"out/{name}/metrics.json") for name in ("dev", "train")}
        assert scores["dev"] == pytest.approx(read(run / "metrics.json"), abs=1e-4)
        assert scores["train"]["total"] == 72
        shutil.copy(paths[1], "dev.json")
        scores = output_of(capsys, evaluate, run, paths[0], "dev.json")
        assert [each["total"] for each in scores.values()] == [30, 72]

    def test_long_answers_are_counted_and_the_limit_can_be_changed(self, run, capsys):
        row = {"review": words(40), "question": "Why?", "answer": words(31)}
        Path("long.json").write_text(json.dumps(row))
        arguments = [str(run), "long.json", "--columns", "context=review"]
        evaluate.main(arguments)
        assert "1 of 1 answerable questions" in capsys.readouterr().err
        evaluate.main([*arguments, "--max-answer-tokens", "31"])
        out, err = capsys.readouterr()
        assert json.loads(out)["max_answer_tokens"] == 31 and "longer than" not in err
        spans = Reader.load(run, max_answer_tokens=1).answer("Why?", words(9), n_best=99).n_best
        assert sorted(span.text for span in spans) == words(9).split()

    def test_its_own_csv_and_rows_are_scored(self, run, capsys):
        rows = [{"id": i, "question": "?", "context": "-5", "answer": "-5"} for i in ("-1", "'b")]
        Path("gold.json").write_text(json.dumps(rows))
        for out, file in (("out.csv", "out.csv"), ("out", "out/answers.jsonl")):
            predict.main([str(run), "--file", "gold.json", "--out", out, "--threshold", "1"])
            assert output_of(capsys, score, "gold.json", file, "--na-probs", file)["exact"] == 100

    def test_a_file_gives_official_predictions(self, run, files, capsys):
        dev = files / "dev.json"
        assert output_of(capsys, predict, run, "--file", dev) == read(run / "predictions.json")
        predict.main([str(run), "--file", str(dev), "--out", "out", "--threshold", "1"])
        scores = output_of(
            capsys, score, dev, "out/predictions.json", "--na-probs", "out/na_probs.json"
        )
        assert scores["best_f1"] == pytest.approx(read(run / "metrics.json")["best_f1"])

    def test_the_tuned_threshold_is_used_only_when_asked_for(self, run, files, capsys):
        metrics = read(run / "metrics.json")
        tuned = output_of(capsys, evaluate, run, files / "dev.json", "--threshold", "tuned")
        assert tuned["f1"] == pytest.approx(metrics["best_f1"])
        assert tuned["threshold"] == metrics["best_f1_thresh"] != 0.5

    def test_unlabelled_questions_are_predicted_into_a_csv_that_stays_text(self, run, capsys):
        cells = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"]
        Path("test.json").write_text(
            json.dumps([{"id": c, "question": c, "context": "="} for c in cells])
        )
        predict.main([str(run), "--file", "test.json", "--out", "out.csv", "--threshold", "1"])
        with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
            assert [row[:3] for row in csv.reader(file)][1:] == [
                [f"'{c}", f"'{c}", "'="] for c in cells
            ]
        assert "no answers field" in refusal(capsys, evaluate.main, [str(run), "test.json"])

    def test_a_runs_own_files_are_not_overwritten(self, run, files, capsys):
        shutil.copytree(run, "run")
        before = snapshot("run")
        arguments = ["run", str(files / "train.json"), "--out", "run"]
        assert "would overwrite" in refusal(capsys, evaluate.main, arguments)
        assert snapshot("run") == before
