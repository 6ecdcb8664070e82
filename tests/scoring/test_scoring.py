import json
import math
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.building import labels_of
from support.running import output_of, refusal

from squadxl import SpanLogits, score
from squadxl.scoring.metrics import (
    best_threshold_scores,
    calibration_error,
    normalise,
    official_best_scores,
    official_scores,
    overlap,
    word_key,
)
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


@pytest.mark.parametrize(
    ("rows", "best", "threshold"),
    [
        ([("x", 0.5, ["x"]), ("x", 0.5, [])], 100, 0.5),  # it stops between equal probabilities
        ([("x", 0.5, []), ("x", 0.5, ["x"])], 50, 0),
        ([("the", 0.1, []), ("x", 0.2, ["x"])], 50, 0),  # any text is an answer
        ([("", 0.1, []), ("x", 0.2, ["x"])], 100, 0.2),
        ([("x", 0.1, ["the"])], 0, 0),  # abstaining earns nothing on an answerable question
        ([("x", 0.0, [])], 100, 0),
    ],
)
def test_the_official_best_threshold_has_the_scripts_quirks(rows, best, threshold):
    found = official_best_scores(*zip(*rows, strict=True))
    assert list(found.values()) == [best, threshold] * 2


@given(st.permutations(range(1, 7)), st.lists(st.sampled_from(["x", "x y"]), min_size=6))
def test_without_ties_or_empty_words_the_two_best_thresholds_agree(ranks, spans):
    rows = spans[:6], [rank / 8 for rank in ranks], [[], ["x"], ["y z w"]] * 2
    ours, official = best_threshold_scores(*rows), official_best_scores(*rows)
    assert ours["best_f1"] == pytest.approx(official["best_f1"])


def slow_answers(start, end, words, limit):
    """Each different answer as (first, last, score, probability), and the null's probability."""
    legal = [range(i, j + 1) for i in range(len(words)) for j in range(i, len(words))[:limit]]
    mass = {span: math.exp(start[span[0] + 1] + end[span[-1] + 1]) for span in legal}
    null = math.exp(start[0] + end[0])
    total = null + sum(mass.values())

    def same_words(*spans):
        one, other = (sorted(normalise(" ".join(words[n] for n in span))) for span in spans)
        return one == other

    def f1(one, other):
        return 2 * len({*one} & {*other}) / (len(one) + len(other))

    kept, answers = [], []
    for span in sorted(legal, key=mass.get, reverse=True):
        if not any(f1(span, better) or same_words(span, better) for better in kept):
            kept.append(span)
            right = sum(mass[s] for s in legal if f1(span, s) >= 0.5 or same_words(span, s))
            answers.append((span[0], span[-1], math.log(mass[span]), right / total))
    return answers, null / total


WORDS = st.lists(st.sampled_from(["Ada", "ada", "the", ",", "Bo", "won", "mill"]), max_size=14)


@given(st.integers(0, 999), st.tuples(WORDS, WORDS), st.integers(1, 16), st.integers(1, 5))
def test_span_decoding_equals_brute_force(seed, texts, limit, count):
    torch.manual_seed(seed)
    mask = torch.arange(14) < torch.tensor([[len(words)] for words in texts])
    log_probs = log_probabilities(SpanLogits(*torch.randn(2, 2, 15)), mask)
    keys = torch.zeros(2, 14, dtype=torch.long)
    keys[mask] = torch.tensor([word_key(word) for words in texts for word in words]).long()

    best = best_spans(log_probs, keys, limit, count)
    for row, words in enumerate(texts):
        answers, null = slow_answers(log_probs.start[row], log_probs.end[row], words, limit)
        found = torch.stack([part[row] for part in best[:4]], 1)
        found = found[best.log_probability[row].isfinite()]
        assert found.tolist() == [pytest.approx(each, abs=1e-5) for each in answers[:count]]
        assert best.null_probability[row] == pytest.approx(null, abs=1e-5)


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    rows = [
        ("x y z", 1.0, ["x"]),  # right, with an F1 of 0.5
        ("w x y z", 0.9, ["x"]),
        ("", 0.25, []),  # right
        ("", 0.21, ["x"]),
        ("x", 0.0, []),
    ]
    expected = 2 / 5 * abs(0.95 - 0.5) + 2 / 5 * abs(0.23 - 0.5)
    assert calibration_error(*zip(*rows, strict=True)) == pytest.approx(100 * expected)


def test_the_loss_is_start_plus_end_and_ignores_padding():
    logits = SpanLogits(*torch.tensor([[[0.0, 0, 0, 0, 99]]] * 2))
    log_probs = log_probabilities(logits, torch.tensor([[True, True, True, False]]))
    assert span_nll(log_probs, labels_of(torch.tensor([[1, 2]]))).exp() == pytest.approx(16)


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

    def test_only_predicted_scores_the_questions_that_have_a_prediction(self, capsys):
        guess, odds = self.write({"7": "Ada"}), self.write({"7": 0.1, "b": 0.9}, "p.json")
        assert "--only-predicted" in refusal(capsys, score.main, ["gold.json", guess])
        arguments = ["gold.json", guess, "--only-predicted", "--na-probs", odds]
        scores = output_of(capsys, score, *arguments)
        assert [scores[key] for key in ("f1", "best_f1", "total", "left_out")] == [100, 100, 1, 1]
        self.write({"other": "Ada"})
        assert "lacks all 2 questions" in refusal(capsys, score.main, arguments)

    def test_ties_go_by_the_order_of_the_probabilities_file(self, capsys):
        guess = self.write({"7": "Ada", "b": "won"})
        for order, best in (("7b", 100), ("b7", 50)):
            odds = self.write(dict.fromkeys(order, 0.5), "p.json")
            scores = output_of(capsys, score, "gold.json", guess, "--na-probs", odds)
            assert scores["best_f1"] == best

    @pytest.mark.parametrize(
        "content",
        [
            "id,PredictionString,na_prob\n7,Ada,0.1\nb,,0.9\n",
            "Id\tanswer\tPredicted\tna_prob\r\nb\tBo\t\t0.9\r\n7\tBo\tAda\t0.1\r\n",
            '[{"id": 7, "prediction_text": "Ada", "no_answer_probability": 0.1},'
            ' {"id": "b", "prediction_text": "", "no_answer_probability": 0.9}]',
            '{"id": "7", "text": "Ada", "na_prob": 0.1}\n{"id": "b", "text": NaN, "na_prob": 1}',
        ],
    )
    def test_predictions_as_rows_or_a_table(self, capsys, content):
        Path("guess").write_text(content)
        scores = output_of(capsys, score, "gold.json", "guess", "--na-probs", "guess")
        assert (scores["exact"], scores["best_exact_thresh"]) == (100, 0.1)

    @pytest.mark.parametrize(
        ("content", "said"),
        [
            ("id,guess\n7,Ada\nb,\n", "no prediction_text or prediction among 'id', 'guess'"),
            ("id,prediction\n7,Ada, Bo\nb,\n", "line 2: this row has 3 cells"),
            ("id,prediction\n7,Ada\nb,\n7,Bo\n", "line 4: the id '7' has a second value"),
        ],
    )
    def test_a_doubtful_table_is_refused(self, capsys, content, said):
        Path("guess").write_text(content)
        assert said in refusal(capsys, score.main, ["gold.json", "guess"])

    @pytest.mark.parametrize("abstention", ["", "CANNOTANSWER"])
    def test_a_marker_for_no_answer_is_scored_as_one_and_reported(self, capsys, abstention):
        row = {"context": "Ada won. CANNOTANSWER", "question": "Why?", "answer": "CANNOTANSWER"}
        score.main([self.write([row], "gold.json"), self.write({"q1": abstention})])
        out, err = capsys.readouterr()
        assert json.loads(out)["NoAns_exact"] == 100
        assert "'CANNOTANSWER' taken as no answer: 1" in err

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
