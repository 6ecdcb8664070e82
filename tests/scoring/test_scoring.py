import json
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.running import output_of, refusal

from squadxl import SpanLogits, score
from squadxl.scoring.official import best_threshold_scores, official_scores, overlap
from squadxl.scoring.spans import best_spans, log_probabilities, span_nll


@pytest.mark.parametrize(
    ("golds", "prediction", "exact", "f1"),
    [
        ([], "", 1, 1),
        ([], "Oslo", 0, 0),
        ([".", "Oslo"], "", 0, 0),
        (["the"], "", 1, 1),
        (["The  Oslo, fjord!"], "oslo fjord", 1, 1),
        (["red red fox", "dog"], "a red fox ran", 0, 2 / 3),
    ],
)
def test_overlap(golds, prediction, exact, f1):
    assert overlap(prediction, golds) == pytest.approx((exact, f1))


def test_groups_and_avna():
    scores = official_scores(["Bo", "", "x y", ""], [["Ada"], ["Ada"], ["x"], []])
    assert scores == pytest.approx(
        {
            "exact": 25,
            "f1": 125 / 3,
            "total": 4,
            "HasAns_exact": 0,
            "HasAns_f1": 200 / 9,
            "HasAns_total": 3,
            "NoAns_exact": 100,
            "NoAns_f1": 100,
            "NoAns_total": 1,
            "AvNA": 75,
        }
    )
    assert "NoAns_f1" not in official_scores(["Ada"], [["Ada"]])


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["x", "x y", "z"]),
            st.sampled_from([0.0, 0.2, 0.7, 1.0]),
            st.sampled_from([[], ["x"], ["y z"]]),
        ),
        min_size=1,
    )
)
def test_the_best_threshold_is_the_best_of_all_and_gives_its_score(rows):
    spans, probabilities, golds = zip(*rows, strict=True)

    def f1_at(threshold):
        return official_scores(["" if p > threshold else span for span, p, _ in rows], golds)["f1"]

    found = best_threshold_scores(spans, probabilities, golds)
    assert found["best_f1"] == pytest.approx(max(map(f1_at, [-1, *probabilities])))
    assert found["best_f1"] == pytest.approx(f1_at(found["best_f1_thresh"]))


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 12), st.integers(1, 4))
def test_span_decoding_equals_brute_force(seed, length, limit, count):
    torch.manual_seed(seed)
    mask = torch.arange(9)[None] < length
    log_probs = log_probabilities(SpanLogits(*torch.randn(2, 1, 10)), mask)
    legal = [(i, j) for i in range(length) for j in range(i, min(i + limit, length))]
    legal.sort(key=lambda span: -log_probs.start[0, span[0] + 1] - log_probs.end[0, span[1] + 1])

    best = best_spans(log_probs, limit, count)
    real = best.log_probability.isfinite()
    assert (
        list(zip(best.first[real].tolist(), best.last[real].tolist(), strict=True)) == legal[:count]
    )


def test_the_loss_is_start_plus_end_and_ignores_padding():
    logits = SpanLogits(*torch.tensor([[[0.0, 0, 0, 0, 99]]] * 2))
    log_probs = log_probabilities(logits, torch.tensor([[True, True, True, False]]))
    assert span_nll(log_probs, torch.tensor([[1, 2]])).exp() == pytest.approx(16)


class TestScoreCommand:
    @pytest.fixture(autouse=True)
    def _gold(self):
        rows = [
            {"id": 7, "context": "Ada won.", "question": "Who?", "answers": ["Ada"]},
            {"id": "b", "context": "Ada won.", "question": "Why?", "answers": []},
        ]
        Path("gold.json").write_text(json.dumps(rows))

    def write(self, value, name="guess.json"):
        Path(name).write_text(json.dumps(value), "utf-8-sig")
        return name

    def test_numeric_ids_match_and_spare_ids_get_a_note(self, capsys):
        score.main(["gold.json", self.write({"7": "Ada", "b": "", "spare": "x"})])
        out, err = capsys.readouterr()
        assert json.loads(out)["exact"] == 100
        assert "ignoring 1 ids" in err

    def test_no_answer_probabilities_add_the_best_threshold(self, capsys):
        guess, odds = (
            self.write({"7": "Ada", "b": "won"}),
            self.write({"7": 0.6, "b": 0.9}, "p.json"),
        )
        scores = output_of(capsys, score, "gold.json", guess, "--na-probs", odds)
        assert (scores["exact"], scores["best_exact"], scores["best_exact_thresh"]) == (
            50,
            100,
            0.6,
        )

    @pytest.mark.parametrize(
        ("guess", "said"),
        [
            ({"7": "Ada"}, "lacks 1 of the 2 questions ('b')"),
            ({"7": None, "b": ""}, "string"),
            ([], "object"),
        ],
    )
    def test_refusals(self, capsys, guess, said):
        assert said in refusal(capsys, score.main, ["gold.json", self.write(guess)])
