"""Answers in other forms, and files whose answers are withheld or misread."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.running import output_of, refusal

from squadxl import SquadxlError, check, score
from squadxl.data.examples import Gold
from squadxl.data.readers import decoding as text
from squadxl.data.readers import reading
from squadxl.data.readers.reading import read_dataset

MILL = "Ada Lind built the mill in 1854. Bo sold it."
ASKED = {"context": MILL, "question": "Who?"}
ADA, BO = (Gold("Ada Lind", 0),), (Gold("Bo", 33),)
INPUT = Path("input")


def load(content, columns=None):
    INPUT.write_text(content if isinstance(content, str) else json.dumps(content))
    return read_dataset(INPUT, columns)


def answers(content, columns=None):
    return [example.answers for example in load(content, columns).examples]


def scoring(*predictions):
    Path("guess").write_text(json.dumps({f"q{n}": p for n, p in enumerate(predictions, 1)}))
    return ["input", "guess"]


class TestWithheld:
    @pytest.mark.parametrize(
        "blank",
        [
            {"answers": []},
            {"answer": None},
            {"answer": "NA"},
            {"answers": [{"text": "", "answer_start": -1}], "is_impossible": False},
        ],
    )
    def test_blank_answers_are_not_scored_even_after_fixing(self, capsys, blank):
        load([ASKED | blank] * 2)
        assert "withheld" in refusal(capsys, score.main, scoring("", ""))
        assert output_of(capsys, check, INPUT, "--fixed", "fixed")["unlabelled"] == 2
        with pytest.raises(SquadxlError, match="withheld"):
            read_dataset(Path("fixed")).require_labels()

    @pytest.mark.parametrize("mark", [{"is_impossible": True}, {"answers": ["CANNOTANSWER"]}])
    def test_a_set_that_is_marked_unanswerable_is_scored(self, capsys, mark):
        load([ASKED | {"answers": []} | mark, ASKED | {"answers": []}])
        assert output_of(capsys, score, *scoring("", "Bo"))["NoAns_f1"] == 50
        output_of(capsys, check, INPUT, "--fixed", "fixed")
        assert read_dataset(Path("fixed")).require_labels()

    def test_flags_may_outlive_the_answers(self):
        rows = [ASKED | {"answers": [], "is_impossible": flag} for flag in (True, False)]
        assert answers(rows) == [(), None]


class TestMisread:
    @pytest.mark.parametrize(
        ("answer", "shown"), [("yes", "'yes'"), (1, "'1'"), ([[0, 7]], "'Ada Lin'")]
    )
    def test_it_is_refused_and_shown_but_can_be_checked(self, capsys, answer, shown):
        load([ASKED | {"answer": answer}] * 3)
        assert f"It gives {shown}" in refusal(capsys, score.main, scoring("", "", ""))
        assert output_of(capsys, check, INPUT)["answerable"] == 3

    def test_some_lost_answers_and_scripts_without_spaces_pass(self):
        assert load([ASKED | {"answer": a} for a in ("x", "y", "z", "Bo")]).require_labels()
        assert load([ASKED | {"context": "他在北京工作", "answer": "北京"}] * 3).require_labels()

    def test_contexts_that_are_all_numbers_are_refused(self):
        rows = [{"paragraph": n, "body": MILL, "question": "Who?"} for n in range(2)]
        with pytest.raises(SquadxlError, match=r"every context is a number.*--columns context="):
            load(rows)
        assert load(rows, {"context": "body"}).examples[0].context == MILL


class TestForms:
    @pytest.mark.parametrize(
        "answer",
        [
            [[33, 35, "ANSWER"]],
            [[33, 35]],
            [33, 35],
            [33, 35, "ANSWER"],
            {"start": 33, "end": 35},
            [{"start_offset": 33, "end_offset": 35, "label": "ANSWER"}],
            [{"value": "Bo", "status": "submitted"}, {"value": "Ada", "status": "discarded"}],
            [{"value": [{"start": 33, "end": 35}]}],
        ],
    )
    def test_ranges_and_values(self, answer):
        assert answers([ASKED | {"label": answer}], {"answer": "label"}) == [BO]
        assert answers(f"context\tquestion\tanswer\n{MILL}\tWho?\t{answer}\n") == [BO]

    def test_a_range_that_cuts_a_word_is_reported(self):
        (problem,) = load([ASKED | {"answer": [[1, 9]]}]).problems
        assert problem.kind == "a range cuts a word"

    def test_two_numbers_of_the_context_are_two_answers(self):
        row = ASKED | {"context": "It took 3 or 12 days.", "answers": [3, 12]}
        assert load([row]).examples[0].golds == ["3", "12"]

    @pytest.mark.parametrize(
        ("answer", "said"), [([[33, 99]], "no range"), ({"reply": "Bo"}, "'reply'. Rename")]
    )
    def test_what_cannot_be_read_is_refused(self, answer, said):
        with pytest.raises(SquadxlError, match=said):
            load([ASKED | {"answer": answer}])

    @pytest.mark.parametrize("columns", [None, {"answer": "spans"}])
    def test_a_verdict_is_not_an_answer(self, columns):
        spans = [{"start": 0, "end": 8}]
        rows = [
            ASKED | {"answer": verdict, "spans": found}
            for verdict, found in [
                ("accept", spans),
                ("accept", []),
                ("reject", spans),
                ("ignore", []),
            ]
        ]
        assert answers(rows, columns) == [ADA, (), None, None]
        pq.write_table(pa.Table.from_pylist(rows), "rows.parquet")
        assert read_dataset(Path("rows.parquet"), columns).examples == load(rows).examples

    def test_the_rows_to_remove_are_listed(self, capsys):
        rows = [ASKED | {"answer": [{"value": "Bo", "status": s}]} for s in ("draft", "submitted")]
        load("\n".join(map(json.dumps, rows)))
        assert "remove their rows" in refusal(capsys, score.main, scoring("Bo", "Bo"))
        problems = output_of(capsys, check, INPUT)["problems"]
        assert [each["place"] for each in problems if each["kind"] == "unlabelled"] == ["line 1"]
        load(rows[1:])
        assert output_of(capsys, score, *scoring("Bo"))["f1"] == 100


def test_questions_in_lists_of_any_name():
    asked = [{"question": "Who?", "answers": [name]} for name in ("Ada Lind", "Bo")]
    plots = [{"plot": "Nothing.", "qa": []}, {"plot": MILL, "tags": [{"a": 1}], "qa": asked}]
    assert answers({"films": plots}, {"context": "plot"}) == [ADA, BO]
    with pytest.raises(SquadxlError, match=r"no context field.*'plot'"):
        load(plots)
    with pytest.raises(SquadxlError, match="several lists hold questions"):
        load({"train": [ASKED], "test": [ASKED]})


@pytest.mark.parametrize("header", ["context,question,answer", '"context","question","answer"'])
def test_joined_tables(header):
    table = f"\ufeff{header}\n{MILL},Who?,Bo\n"
    assert answers(table * 2) == [BO, BO]
    with pytest.raises(SquadxlError, match="line 3: this is a second header"):
        load(f"{table}question,context,answer\nWho?,{MILL},Bo\n")


def test_a_mapped_name_must_be_in_one_of_the_files():
    paths = [Path("own"), Path("usual")]
    paths[0].write_text(json.dumps(ASKED | {"short": "Bo", "answer": "Ada Lind"}))
    paths[1].write_text(json.dumps(ASKED | {"answer": "Ada Lind"}))
    datasets = reading.read_datasets(paths, {"answer": "short"})
    assert [dataset.examples[0].answers for dataset in datasets] == [BO, ADA]
    with pytest.raises(SquadxlError, match="no key or column 'shrot'"):
        reading.read_datasets(paths, {"answer": "shrot"})


class TestSavedDataset:
    def save(self, folder, *names):
        folder.mkdir(parents=True)
        files = [{"filename": f"data-{n}.arrow"} for n in range(len(names))]
        for file, name in zip(files, names, strict=True):
            table = pa.Table.from_pylist([ASKED | {"answers": {"text": [name]}}])
            with pa.ipc.new_stream(str(folder / file["filename"]), table.schema) as stream:
                stream.write_table(table)
        (folder / "state.json").write_text(json.dumps({"_data_files": files}))
        (folder / "dataset_info.json").write_text("{}")
        return folder

    def test_the_folder_and_its_files(self):
        folder = self.save(Path("saved"), "Ada Lind", "Bo")
        for path, expected in [(folder, [ADA, BO]), (folder / "data-1.arrow", [BO])]:
            dataset = read_dataset(path)
            assert [example.answers for example in dataset.examples] == expected
            assert dataset.sha256 == text.source_digest(path)
            assert text.is_saved_dataset(path) == path.is_dir()

    def test_an_arrow_file_with_a_footer(self):
        table = pa.Table.from_pylist([ASKED | {"answer": "Bo"}])
        with pa.ipc.new_file("input", table.schema) as file:
            file.write_table(table)
        assert read_dataset(INPUT).examples[0].answers == BO

    def test_several_splits_are_named(self):
        folders = [self.save(Path("saved", split), "Bo") for split in ("test", "train")]
        Path("saved/dataset_dict.json").write_text("{}")
        with pytest.raises(SquadxlError, match=f"Give one: {folders[0]}, {folders[1]}"):
            read_dataset(Path("saved"))

    def test_a_shard_that_is_cut_off_is_refused(self):
        shard = self.save(Path("saved"), "Bo", "Bo") / "data-1.arrow"
        shard.write_bytes(shard.read_bytes()[:-40])
        with pytest.raises(SquadxlError, match="as Arrow: it is cut off"):
            read_dataset(Path("saved"))
