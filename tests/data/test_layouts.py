import csv
import gzip
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from squadxl import SquadxlError
from squadxl.data.examples import Example, Gold
from squadxl.data.readers.reading import read_dataset

EXAMPLES = [
    Example("1", "Who won?", 'Zoë met "Bo"; Zoë, tired,\nwon.', (Gold("Zoë", 14),)),
    Example("2", "Who lost?", 'Zoë met "Bo"; Zoë, tired,\nwon.', ()),
    Example("x", "When?", " In 1854.", (Gold("1854", 4),)),
]


def answers_of(example):
    return [{"text": text, "answer_start": start} for text, start in example.answers]


def nested(examples):
    paragraphs = [
        {
            "context": e.context,
            "qas": [{"id": e.id, "question": e.question, "answers": answers_of(e)}],
        }
        for e in examples
    ]
    return json.dumps({"data": [{"paragraphs": paragraphs}]}, ensure_ascii=False, indent=1)


def rows(examples):
    return [
        {
            "id": e.id,
            "context": e.context,
            "question": e.question,
            "answers": {"text": e.golds, "answer_start": [gold.start for gold in e.answers]},
        }
        for e in examples
    ]


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def mrqa(examples):
    def question(e):
        spans = [{"text": t, "char_spans": [[at, at + len(t) - 1]]} for t, at in e.answers]
        return {"qid": e.id, "question": e.question, "answers": e.golds, "detected_answers": spans}

    header = {"header": {"dataset": "made up"}}
    return lines([header, *({"context": e.context, "qas": [question(e)]} for e in examples)])


def table(examples, delimiter=",", cell=None):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(
        ["ID", "Context", "Question", *(["answers"] if cell else ["Answer", "answer_start"])]
    )
    for e, row in zip(examples, rows(examples), strict=True):
        answer = [cell(row["answers"])] if cell else (e.answers[0] if e.answers else ["", ""])
        writer.writerow([e.id, e.context, e.question, *answer])
    return text.getvalue()


def parquet(examples):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows(examples)), file)
    return file.getvalue()


def as_numpy_prints(answers):
    return (
        f"{{'text': array({answers['text']}, dtype=object), "
        f"'answer_start': array({answers['answer_start']}, dtype=int32)}}"
    )


TEXT_LAYOUTS = {
    "nested": nested,
    "rows": lambda e: json.dumps(rows(e)),
    "rows under data": lambda e: json.dumps({"data": rows(e)}),
    "lines": lambda e: lines(rows(e)),
    "mrqa": mrqa,
    "csv": table,
    "tsv": lambda e: table(e, "\t"),
    "semicolons": lambda e: table(e, ";"),
    "csv with JSON cells": lambda e: table(e, cell=json.dumps),
    "csv from pandas": lambda e: table(e, cell=as_numpy_prints),
}
SAVINGS = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: f"\r\n\n{text}\n\n".encode(),
}


def load(content):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset(Path("input"))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", TEXT_LAYOUTS)
def test_every_layout_however_saved_gives_the_same_examples(layout, saving):
    dataset = load(SAVINGS[saving](TEXT_LAYOUTS[layout](EXAMPLES)))
    assert (dataset.examples, dataset.problems) == (EXAMPLES, [])


@st.composite
def any_examples(draw):
    examples = []
    for number in range(draw(st.integers(1, 3))):
        before, after, question = (draw(st.text()) for _ in range(3))
        answer = draw(st.text(min_size=1).filter(lambda text: text.strip() not in ("", "[]")))
        # A file with no answer at all has had them withheld.
        golds = (Gold(answer, len(before)),) if number == 0 or draw(st.booleans()) else ()
        examples.append(Example(f"id{number}", question, before + answer + after, golds))
    assume(not all(example.context.strip().isdecimal() for example in examples))
    return examples


@given(any_examples())
def test_every_layout_of_any_text_gives_the_same_examples(examples):
    for write in [*TEXT_LAYOUTS.values(), parquet]:
        assert load(write(examples)).examples == examples


@pytest.mark.parametrize(
    "content",
    [
        lines(rows(EXAMPLES)).replace("\n", "\r\n\r\n"),
        nested(EXAMPLES).replace("\n", "\r\n"),
        "My questions,,,,\r\n\r\n" + table(EXAMPLES) + ",,,,\r\n",
        "[Draft] questions\n" + table(EXAMPLES),
        "sep=;\r\n" + table(EXAMPLES, ";"),
        table(EXAMPLES[:1]) + table(EXAMPLES[1:]),
    ],
)
def test_line_ends_and_rows_that_are_not_data(content):
    assert load(content).examples == EXAMPLES


def test_rows_of_totals_or_units_are_skipped_and_counted():
    header, body = table(EXAMPLES).split("\r\n", 1)
    dataset = load(f"{header}\n,,,,chars\n{body}Total,,,,18\n")
    assert dataset.examples == EXAMPLES
    assert [problem.kind for problem in dataset.problems] == ["row skipped"] * 2


def test_a_space_after_each_comma():
    (example,) = load('id, context, question, answer\n7, "Bo, Ada", Who?, Ada\n').examples
    assert example == Example("7", "Who?", "Bo, Ada", (Gold("Ada", 4),))


def test_tsv_without_quoting():
    (example,) = load('context\tquestion\tanswer\n"Go," said Bo.\tWho?\tBo\n').examples
    assert example == Example("q1", "Who?", '"Go," said Bo.', (Gold("Bo", 11),))


def one(**fields):
    return load(json.dumps([{"context": "Ada won.", "question": "Who?", **fields}]))


def test_a_question_is_answerable_if_it_has_answers():
    plausible = [{"text": "Ada", "answer_start": 0}]
    assert one(answers=[], plausible_answers=plausible, extra=1).examples[0].golds == []
    assert one(is_impossible=True, plausible_answers=plausible).examples[0].answers == ()
    both = one(answers=plausible, is_impossible=True)
    assert both.examples[0].golds == ["Ada"]
    assert [problem.kind for problem in both.problems] == [
        "is_impossible disagrees with the answers"
    ]


def test_a_file_without_answers_loads_but_is_not_labelled():
    assert one(id=7).examples == [Example("7", "Who?", "Ada won.", None)]
    with pytest.raises(SquadxlError, match="no question has an answer"):
        one().require_labels()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lines(rows(EXAMPLES + EXAMPLES[:1])), r"line 4: the id '1' is also at line 1"),
        (
            nested(EXAMPLES[:1] * 2),
            r"paragraphs\[1\].qas\[0\]: .* also at data\[0\].paragraphs\[0\]",
        ),
        (nested(EXAMPLES)[:200], r"line \d+, column \d+: the JSON is cut off"),
        (lines(rows(EXAMPLES))[:-9], r"line 3, column \d+: the JSON is cut off"),
        ("{'data': []}", "line 1, column 2: this is not valid JSON"),
        ("<!DOCTYPE html><html>404</html>", "line 1: this is an HTML"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0", "line 1: this is a Git LFS"),
        ("", "line 1: the file is empty"),
        ('{"data": []}', "no questions"),
        ('{"7": "Ada"}', "no question here; the keys are '7'"),
        ('[{"question": "Who?"}]', "no context field"),
        ('[{"question": ["Who?"], "context": "x"}]', "question must be text"),
        ("name,age\nAda,3\n", "no context column; the columns are 'name', 'age'.*--columns"),
        ('// mine\n{"id": 1,\n"question": "Who?"}', "not JSON.*It begins '// mine"),
        ("Ada lives in Oslo.", "not JSON, Parquet, or a table"),
        ("context,question,answer\nAda, Bo,Who?,Ada\n", "line 2: this row has 4 cells"),
        ("context,question,answer\nAda,Who?\n", "line 2: this row ends before its answer"),
        ('context,question,answer\nAda,Who?,"Ad', "line 2: a quoted cell is cut off"),
        (table(EXAMPLES).encode("cp1252"), "line 2: the byte 0xeb is not valid UTF-8"),
        (gzip.compress(nested(EXAMPLES).encode())[:-20], "gzip data is cut off"),
        (parquet(EXAMPLES)[:-20], "Parquet: it is cut off"),
        (b"PK\x03\x04...", "workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_fault_gets_one_line_with_the_file_place_and_cause(content, said):
    with pytest.raises(SquadxlError, match=f"^input.*{said}") as error:
        load(content)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("variable", "limit", "content"),
    [
        ("FILE_MB", 1, lambda: nested(EXAMPLES) + " " * 2**20),
        ("FILE_MB", 1, lambda: gzip.compress((nested(EXAMPLES) + " " * 2**20).encode())),
        ("FILE_MB", 1, lambda: parquet([Example(str(n), "?", "x" * 9000, ()) for n in range(200)])),
        ("NESTING", 5, lambda: nested(EXAMPLES)),
        ("CONTEXT_CHARS", 10, lambda: table(EXAMPLES)),
        ("QUESTION_CHARS", 5, lambda: table(EXAMPLES)),
    ],
)
def test_limits_refuse_and_can_be_raised(monkeypatch, variable, limit, content):
    monkeypatch.setenv(f"SQUADXL_MAX_{variable}", str(limit))
    with pytest.raises(SquadxlError, match=f"limit of {limit} .*SQUADXL_MAX_{variable}"):
        load(content())
    monkeypatch.setenv(f"SQUADXL_MAX_{variable}", str(limit * 10))
    assert load(content()).examples


def test_nesting_too_deep_for_any_parser():
    with pytest.raises(SquadxlError, match="SQUADXL_MAX_NESTING"):
        load("[" * 200_000)


KEYS = (
    "data paragraphs qas context question id answers text answer_start is_impossible "
    "detected_answers char_spans"
)
TREES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "Ada", "3", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from(KEYS.split()), TREES, max_size=3))
def test_fields_of_any_type_load_or_are_refused_plainly(fields):
    try:
        examples = load(json.dumps({"context": "Ada won 3", "question": "Who?"} | fields)).examples
    except SquadxlError as error:
        assert str(error).startswith("input")
    else:
        for example in examples:
            assert all(
                at is None or example.context.startswith(t, at) for t, at in example.answers or ()
            )
