"""Dev and test text is kept from training by what it says."""

import json
import random
import textwrap
from pathlib import Path

import pytest
import torch
from support.running import merged, read, refusal, train

from squadxl import Reader, prepare

EDITS = {
    "a suffix": lambda text: f"{text} [edit]",
    "capitals and spacing": lambda text: text.upper().replace(" ", "  "),
    "a changed word": lambda text: text.replace(text.split()[20], "other"),
    "a longer passage": lambda text: f"{text} {paragraph(text)} {paragraph(text * 2)}",
    "soft hyphens": lambda text: text.replace("w", "w\u00ad"),
}


def paragraph(number):
    rng = random.Random(number)
    return " ".join(f"w{rng.randrange(10**4)}" for _ in range(40)) + " by Ada."


def write(name, contexts, question="Who wrote it?"):
    rows = [{"context": text, "question": question, "answer": "Ada"} for text in contexts]
    Path(name).write_text(json.dumps(rows))
    return name


def held_out(run):
    articles = read(read(Path(run) / "run.json")["data"]["dev"]["path"])["data"]
    return {each["context"] for article in articles for each in article["paragraphs"]}


@pytest.fixture
def brief(tiny):
    return merged([*tiny, "data.train=train.json", "data.dev=null", "trainer.max_steps=1"])


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_near_duplicates_are_held_out_together(brief, edit):
    texts = list(map(paragraph, range(20)))
    write("train.json", [*texts, *map(edit, texts)])
    dev = held_out(train("run", *brief, "data.holdout=0.3"))
    assert len(dev) == 12
    assert all((text in dev) == (edit(text) in dev) for text in texts)


def test_a_footer_does_not_make_paragraphs_duplicates(brief):
    write("train.json", [f"{paragraph(n)} {paragraph('footer')}" for n in range(30)])
    assert len(held_out(train("run", *brief))) == 3


@pytest.mark.parametrize("split", ["data.dev", "data.test", "+data.tests.news"])
@pytest.mark.parametrize("edit", [str, EDITS["a suffix"]])
def test_a_question_that_is_scored_is_left_out_of_training(brief, split, edit, capsys):
    write("train.json", map(paragraph, range(10)))
    other = write("other.json", [paragraph(5)], "Another question on that paragraph?")
    shared = write("shared.json", [edit(paragraph(n)) for n in (1, 2, 30)], "who wrote it")
    run = train("run", *brief, f"data.dev={other}", f"{split}={shared}")
    assert read(run / "run.json")["trained_on"] == 8
    assert "2 training questions are in dev or a test set too" in capsys.readouterr().err
    assert [
        each["id"] for each in read(run / "data_problems.json")["train"] if "dev" in each["detail"]
    ] == ["q2", "q3"]


def test_letters_from_one_form_are_different_examples(brief):
    rows = [
        {"context": f"{paragraph(0)} Tenant: {name}.", "question": "Who rents?", "answer": name}
        for name in ("Bo", "Cy", "Di")
    ]
    Path("train.json").write_text(json.dumps(rows[:2]))
    Path("dev.json").write_text(json.dumps(rows[2:]))
    assert read(train("run", *brief, "data.dev=dev.json") / "run.json")["trained_on"] == 2


def test_scoring_on_the_training_set_must_be_asked_for(brief, capsys):
    same = [*brief, f"data.dev={write('train.json', map(paragraph, range(10)))}"]
    assert "data.overfit=true" in refusal(capsys, train, "run", *same)
    for number, asked in enumerate(["data.overfit=true", "debug=overfit"]):
        assert read(train(f"run{number}", *same, asked) / "run.json")["trained_on"] == 10


@pytest.mark.parametrize(
    "layout",
    [
        lambda texts: "\n".join(texts[:3]) + "\n\n" + "\n".join(texts[3:]),
        lambda texts: "\n\n".join(map(textwrap.fill, texts)),
        lambda texts: "\r\n".join(f"{text} [edit]" for text in texts),
    ],
    ids=["articles of lines", "wrapped", "edited lines"],
)
def test_unlabelled_text_loses_its_dev_paragraphs_and_no_others(brief, layout):
    write("train.json", map(paragraph, range(10)))
    write("dev.json", map(paragraph, (21, 24)))
    Path("more.md").write_text(layout(list(map(paragraph, range(20, 26)))))
    run = train("run", *brief, "data.dev=dev.json", "data.unlabelled=more.md", "augment=eda")
    assert read(run / "run.json")["data"]["unlabelled"]["paragraphs"] == 4


@pytest.mark.parametrize(
    "source",
    [
        ["init_from=base"],
        ["init_from=export"],
        ["init_from=grandchild"],
        ["objective=distillation", "objective.teachers=[base]"],
    ],
)
def test_what_a_base_or_teacher_was_trained_on_is_not_held_out(brief, source, capsys):
    write("old.json", map(paragraph, range(30)))
    write("other.json", map(paragraph, range(100, 104)))
    train("base", *brief, "data.train=old.json", "data.dev=other.json")
    Reader.load("base").export("export")
    train("grandchild", *brief, "init_from=base", "data.train=other.json")

    new = set(map(paragraph, range(30, 36)))
    write("train.json", [*(paragraph(n)[-100:] for n in range(30)), *sorted(new)])
    dev = held_out(train("tuned", *brief, *source))
    assert dev and dev < new  # the rest of the new text is trained on
    assert "Give data.dev" in refusal(capsys, train, "all", *brief, *source, "data.train=old.json")

    prepare.main([*brief, "--out", "bundle"])
    assert "holds out" in refusal(capsys, train, "bundled", *brief, *source, "data.bundle=bundle")


def test_fine_tuning_on_the_same_file_keeps_its_dev_set(brief):
    write("train.json", map(paragraph, range(30)))
    assert held_out(train("base", *brief)) == held_out(train("tuned", *brief, "init_from=base"))


def test_a_base_without_a_sketch_is_known_by_its_files(brief, capsys):
    write("train.json", map(paragraph, range(30)))
    base = train("base", *brief, "data.holdout=0.2", "data.fraction=0.9")
    stored = torch.load(base / "checkpoints/best.ckpt")
    del stored["card"]["training_text"]
    torch.save(stored, base / "checkpoints/best.ckpt")
    assert held_out(train("tuned", *brief, "init_from=base", "data.holdout=0.5")) == held_out(base)
    write("train.json", map(paragraph, range(31)))
    assert "Give data.dev" in refusal(capsys, train, "again", *brief, "init_from=base")


def test_a_given_dev_set_that_the_base_was_trained_on_is_named(brief, capsys):
    write("train.json", map(paragraph, range(10)))
    train("base", *brief, f"data.dev={write('new.json', map(paragraph, range(20, 30)))}")
    train("tuned", *brief, "init_from=base", "data.train=new.json", "data.dev=train.json")
    assert "trained on 10 of the 10 passages of dev" in capsys.readouterr().err
