import json
from pathlib import Path

import pytest
from support.building import settings_of, words
from support.running import merged

from squadxl import SquadxlError
from squadxl.data.readers.reading import read_dataset
from squadxl.training.gathering import changed_data
from squadxl.training.inputs import prepare

TWO_FILES = "data.train=[a.json,b.json]"


def write(name, paragraphs, answer="Ada"):
    """Two questions a paragraph, with no ids."""
    rows = [
        {"context": f"Ada has {name[0]}{n} . {words(20)}", "question": asked, "answer": answer}
        for n in range(paragraphs)
        for asked in ("Who?", "Who has it?")
    ]
    Path(name).write_text(json.dumps(rows))


def settings(*overrides):
    return settings_of(*merged(["vectors=random", *overrides]))


@pytest.fixture(autouse=True)
def _two_files(_seeded_in_a_fresh_folder):
    write("a.json", 12)
    write("b.json", 8)


def test_whole_paragraphs_of_several_files_are_held_out_whatever_the_seed(capsys):
    inputs = prepare(settings(TWO_FILES, "data.holdout=0.25"))
    assert "5 of 20 paragraphs" in capsys.readouterr().err
    train, dev = (inputs.splits[name].dataset.examples for name in ("train", "dev"))
    assert (len(train), len(dev), len({example.id for example in train + dev})) == (30, 10, 40)
    assert {example.context for example in train}.isdisjoint(example.context for example in dev)

    recorded = inputs.describe()["data"]
    again = read_dataset(Path(recorded["dev"]["path"]))
    assert (again.examples, again.sha256) == (dev, recorded["dev"]["sha256"])
    other = prepare(settings(TWO_FILES, "data.holdout=0.25", "seed=1", "data.fraction=0.5"))
    assert other.describe()["data"] == recorded
    larger = prepare(settings(TWO_FILES, "data.holdout=0.5")).describe()["data"]
    assert all(larger[name]["sha256"] != recorded[name]["sha256"] for name in recorded)


@pytest.mark.parametrize("dev", ["null", "c.json"])
@pytest.mark.parametrize("changed", ["b.json", "d.json"])
def test_a_changed_file_is_noticed(dev, changed):
    write("c.json", 1)
    write("d.json", 1)
    asked = settings(TWO_FILES, f"data.dev={dev}", "+data.tests.mine=d.json")
    recorded = prepare(asked).describe()["data"]
    assert list(recorded) == ["train", "dev", "tests/mine"]
    assert changed_data(asked.data, recorded) is None
    write(changed, 3)
    assert changed in changed_data(asked.data, recorded)


def test_a_problem_names_its_file_and_goes_with_its_question():
    write("b.json", 8, answer="Bo")
    rows = json.loads(Path("b.json").read_text())
    rows[::2] = [row | {"answer": "Ada"} for row in rows[::2]]  # or the file is refused as misread
    Path("b.json").write_text(json.dumps(rows))
    splits = prepare(settings(TWO_FILES, "data.holdout=0.5")).splits
    for dataset, _, problems in splits.values():
        lost = [p for p in problems if p.kind == "answer not in the context"]
        assert [p.id for p in lost] == [e.id for e in dataset.examples if e.golds == ["Bo"]]
        assert lost and all(problem.place.startswith("b.json") for problem in lost)


def test_questions_shared_with_train_are_counted():
    write("a_few.json", 3)
    overrides = ["data.train=a.json", "data.dev=a.json", "data.test=b.json", "data.overfit=true"]
    recorded = prepare(settings(*overrides, "+data.tests.few=a_few.json")).describe()["data"]
    assert [each.get("shared_with_train") for each in recorded.values()] == [None, 24, 0, 6]


@pytest.mark.parametrize(("limit", "count"), [(15, 16), (16, 0)])
def test_answers_that_are_too_long_are_counted(capsys, limit, count):
    write("b.json", 8, answer=words(16))
    inputs = prepare(settings("data.train=a.json", "data.dev=b.json", f"max_answer_tokens={limit}"))
    assert inputs.describe()["data"]["dev"]["long_answers"] == count
    assert ("max_answer_tokens" in capsys.readouterr().err) == bool(count)


def test_columns_are_named_for_the_users_files():
    Path("own.csv").write_text("review,question,answer\nAda left.,Who?,Ada\nBo left.,Who?,Bo\n")
    splits = prepare(settings("data.train=own.csv", "+data.columns.context=review")).splits
    contexts = {example.context for each in splits.values() for example in each.dataset.examples}
    assert contexts == {"Ada left.", "Bo left."}


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("data.train=[a.json,c.json]", "data.train=c.json is not a file"),
        ("data.train=[]", "a list of files"),
        ("data.holdout=0.99", "leaves none to train on"),
        ("data.holdout=1", "data.holdout"),
        ("data.language=klingon", "not known"),
        ("+data.tests.mine=c.json", "data.tests.mine=c.json is not a file"),
        ("+data.tests=[imdb]", "new_wiki, reddit, amazon"),
        ("+data.tests=[../b.json]", "cannot name a folder"),
    ],
)
def test_refusals(override, said):
    with pytest.raises(SquadxlError, match=said):
        prepare(settings("data.train=a.json", override))
