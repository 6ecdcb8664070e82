"""Files as other tools write them, which a plain reading would get wrong."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import output_of, refusal

from squadxl import SquadxlError, check
from squadxl.data.examples import Example, Gold
from squadxl.data.readers.reading import read_dataset

MILL = "Ada Lind built the mill in 1854. Bo sold it."
ADA = (Gold("Ada Lind", 0),)
BO = {"context": MILL, "question": "Who sold it?", "answers": "Bo", "answer_start": 33}


def load(content, columns=None):
    Path("input").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_dataset(Path("input"), columns)


def table(*rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def kinds(dataset):
    return [problem.kind for problem in dataset.problems]


def asked(answers, context=MILL, **more):
    return {"context": context, "question": "Who?", "answers": answers, **more}


class TestListsInCells:
    @pytest.mark.parametrize(
        "printed", [str, repr, lambda array: str(list(array)), lambda array: str(array.tolist())]
    )
    @given(st.lists(st.text("ab '\"\\,[]()\né", min_size=1).filter(str.strip), max_size=30))
    def test_as_numpy_prints_them(self, printed, texts):
        starts = np.cumsum([0, *map(len, texts)])[:-1]
        header = ["context", "question", "answers.text", "answers.answer_start"]
        row = ["".join(texts) or "-", "Who?", printed(np.array(texts))]
        (example,) = load(table(header, [*row, printed(starts)])).examples
        assert example.answers == (tuple(map(Gold, texts, starts)) or None)

    @pytest.mark.parametrize(
        ("cell", "golds"),
        [
            ("['Ada Lind' 'Ada']", ["Ada Lind", "Ada"]),
            ("[{'text': 'Bo', 'answer_start': 33}\n {'text': 'Ada'}]", ["Bo", "Ada"]),
            ("{'text': ['Bo' 'Ada'], 'answer_start': [33  0]}", ["Bo", "Ada"]),
            ("[1854 1854]", ["1854", "1854"]),
            ("[nan]", []),
        ],
    )
    def test_other_shapes(self, cell, golds):
        dataset = load(table(["context", "question", "answers"], [MILL, "Who?", cell]))
        assert dataset.examples[0].golds == golds


class TestNoAnswer:
    @pytest.mark.parametrize("value", [float("nan"), None, "nan", "NA", "<NA>", "unanswerable"])
    def test_a_missing_value_is_unanswerable_and_said(self, value):
        dataset = load([asked(value, "Ada works in finance.", answer_start=0), BO])
        assert dataset.examples[0].answers == ()
        assert [kind.endswith("taken as no answer") for kind in kinds(dataset)] == [True]

    def test_nan_in_any_field_of_a_parquet_file(self):
        nan = [float("nan")]
        numbers = dict.fromkeys(["id", "answer", "answer_start", "is_impossible"], nan)
        pq.write_table(pa.table({"context": ["In finance."], "question": ["?"]} | numbers), "input")
        assert read_dataset(Path("input")).examples == [Example("q1", "?", "In finance.")]

    @pytest.mark.parametrize(
        "marker", ["CANNOTANSWER", "ANSWERNOTFOUND", "<no answer>", "noanswer"]
    )
    def test_a_known_marker(self, marker):
        context, mark = f"{MILL} {marker}", {"text": marker, "answer_start": 45}
        ada = {"text": "Ada Lind", "answer_start": 0}
        listed = [[mark], [ada], [ada, mark], [ada, ada, mark]]
        dataset = load([asked(answers, context) for answers in listed])
        assert [example.answers for example in dataset.examples] == [(), ADA, (), ADA * 2]
        assert kinds(dataset) == [f"{marker!r} taken as no answer"] * 3

    def test_any_word_after_the_end_of_every_context(self):
        contexts = [f"{name} is unknown. unknown" for name in ("Ada", "Eva", "Ida")]
        rows = [
            asked("unknown", c, answer_start=at)
            for c, at in zip(contexts, [16, None, 7], strict=True)
        ]
        assert [each.golds for each in load(rows).examples] == [[], [], ["unknown"]]

    @pytest.mark.parametrize(
        ("contexts", "answer"),
        [
            (["None came."], "None"),
            (["She got no answer"], "no answer"),
            (["Where? Oslo"], "Oslo"),
            ([f"{name} lives in the USA" for name in ("Ada", "Eva", "Ida")], "USA"),
        ],
    )
    def test_real_answers_stay(self, contexts, answer):
        dataset = load([asked(answer, context) for context in contexts])
        assert all(example.golds == [answer] for example in dataset.examples)


class TestQuotes:
    ROWS = (
        ["context", "question", "answer"],
        ['"We shall fight said Ada.', "Who?", "Ada"],
        ["Bo lives in Rome.", "Where?", "Rome"],
        ['The record is a 12"', "Why?", ""],
    )

    @pytest.mark.parametrize("count", [2, 3, 4])
    @pytest.mark.parametrize("ending", ["\n", ""])
    def test_stray_quotes_in_tsv_are_text(self, count, ending):
        rows = self.ROWS[:count]
        examples = load("\n".join(map("\t".join, rows)) + ending).examples
        assert [[e.context, e.question, "".join(e.golds)] for e in examples] == list(rows[1:])

    def test_in_csv_they_are_reported(self):
        dataset = load("\n".join(map(",".join, self.ROWS)))
        assert "a quoted cell takes in lines that look like rows" in kinds(dataset)

    @pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    @pytest.mark.parametrize("answer", ['a "no"', "yes\tor no", "not\nnow"])
    def test_a_quoted_tsv_that_is_cut_off_is_refused(self, quoting, answer):
        rows = self.ROWS[0], ["Ada said hi.", "Who?", "Ada"], ["Bo said no.", "What?", answer]
        whole = table(*rows, delimiter="\t", quoting=quoting).rstrip()
        assert load(whole).examples[1].golds == [answer]
        with pytest.raises(SquadxlError, match="line 3: a quoted cell is cut off"):
            load(whole[:-5])


class TestNames:
    @pytest.mark.parametrize(
        "content",
        [
            [{"Context": MILL, "paragraph": 3, "Question": "Who?"}],
            [{"passage": MILL, "paragraph": "3", "Question": "Who?"}],
            [{"text": MILL, "paragraph": 3, "Question": "Who?"}],
            [{"context": MILL, "qas": [{"paragraph": "p3", "text": "x", "question": "Who?"}]}],
            table(["Context", "paragraph", "question"], [MILL, 3, "Who?"]),
        ],
    )
    def test_a_number_beside_the_context_is_not_the_context(self, content):
        assert load(content).examples == [Example("q1", "Who?", MILL)]

    def test_a_number_alone_is_reported(self):
        assert kinds(load([{"paragraph": 3, "question": "?"}])) == ["the context is a number"]

    @pytest.mark.parametrize("layout", ["table", "json", "parquet"])
    def test_columns_maps_other_names(self, layout, capsys):
        row = {"shop": "north", "question": "Who?", "Review": MILL, "span": "Ada Lind"}
        if layout == "parquet":
            pq.write_table(pa.Table.from_pylist([row]), "input")
        else:
            text = table(row, row.values()) if layout == "table" else json.dumps(row)
            Path("input").write_text(text)
        said = refusal(capsys, check.main, ["input"])
        assert all(
            part in said for part in ("no context", "'Review', 'span'", "--columns context=")
        )
        with pytest.raises(SquadxlError, match=r"'Review', 'span'.*--columns answer="):
            read_dataset(Path("input"), {"context": "review"}).require_labels()
        output_of(capsys, check, "input", "--columns", "context=review,answer=span", "--fixed", "x")
        assert read_dataset(Path("x")).examples == [Example("q1", "Who?", MILL, ADA)]

    def test_a_given_name_wins_and_a_wrong_one_is_refused(self):
        rows = [asked("Bo", short="Ada Lind", answer_start=0)]
        assert load(rows, {"answer": "short"}).examples[0].answers == ADA
        with pytest.raises(SquadxlError, match=r"no key or column 'shrot'.*'short'"):
            load(rows, {"answer": "shrot"})
        with pytest.raises(SquadxlError, match="FIELD is context"):
            load(rows, {"short": "answer"})

    def test_two_columns_with_equal_claims_are_refused(self):
        content = table(["context", "question", "answer", "answer_text"], [MILL, "?", "Bo", "Ada"])
        with pytest.raises(SquadxlError, match="two columns hold the answers"):
            load(content)
        assert load(content, {"answer": "answer_text"}).examples[0].golds == ["Ada"]


class TestLabelStudio:
    SPAN = {"start": 0, "end": 8, "text": "Ada Lind", "labels": ["Answer"]}  # noqa: RUF012
    DATA = {"text": MILL, "question": "Who?"}  # noqa: RUF012

    def test_the_full_export(self):
        done = {"result": [{"type": "labels", "value": self.SPAN}]}
        annotations = [[done], [{"result": []}], [], [done | {"was_cancelled": True}]]
        tasks = [{"id": n, "data": self.DATA, "annotations": a} for n, a in enumerate(annotations)]
        assert load(tasks).examples == [
            Example(str(n), "Who?", MILL, answers)
            for n, answers in enumerate([ADA, (), None, None])
        ]

    def test_the_minimal_export(self):
        done = {"annotator": 1, "annotation_id": 4}
        rows = [{"answer": [self.SPAN]}, {"label": [self.SPAN], **done}, done, {}]
        examples = load([self.DATA | row for row in rows]).examples
        assert [example.answers for example in examples] == [ADA, ADA, (), None]


@pytest.mark.parametrize(
    ("text", "gold"),
    [
        ("Oslo , Norway", Gold("Oslo, Norway", 39)),
        ("Oslo,Norway", Gold("Oslo, Norway", 39)),
        ("was n't sold", Gold("wasn't sold", 9)),
        ("-LRB- `` Bo 's '' -RRB-", Gold("(\u201cBo\u2019s\u201d)", 52)),
        ("山田 は", Gold("山田は", 70)),
        ("now here", Gold("now here", None)),
    ],
)
def test_an_answer_from_a_tokeniser_is_put_back_together(text, gold):
    context = "The mill wasn't sold, and it stands in Oslo, Norway "
    context += "(\u201cBo\u2019s\u201d) nowhere. 山田は"
    assert load([asked(text, context)]).examples[0].answers == (gold,)


@pytest.mark.parametrize(
    ("text", "span", "gold"),
    [
        ("US Army", [4, 12], Gold("U.S. Army", 4)),
        ("well known", [18, 27], Gold("well-known", 18)),
        ("Army", [0, 2], Gold("Army", 9)),  # a span that is something else is not believed
    ],
)
def test_the_span_is_an_mrqa_answers_label(text, span, gold):
    answer = {"text": text, "char_spans": [span]}
    question = {"question": "Who?", "answers": [text], "detected_answers": [answer]}
    dataset = load({"context": "The U.S. Army, so well-known.", "qas": [question]})
    assert (dataset.examples[0].answers, kinds(dataset)) == ((gold,), ["offset repaired"])


def test_check_counts_answers_that_are_too_long_to_predict(capsys):
    long = " ".join("bcdefghijklmnopq")
    load([asked(answers, long) for answers in ([long], [long[2:]], [long, "p"], [])])
    check.main(["input", "--max-answer-tokens", "15"])
    out, err = capsys.readouterr()
    report = json.loads(out)
    assert report["answers_over_max_answer_tokens"] == 1
    assert "1 of 3 answerable questions" in err and "max_answer_tokens=15" in err
    check.main(["input", "--max-answer-tokens", "16"])
    assert not capsys.readouterr().err
    assert report["reachable_exact_within_max_answer_tokens"] == 75
