import csv
import re
import shlex
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support.encoders import MAX_PIECES, write_encoder
from support.running import curve, hydra_main, merged, output_of, read, train

from squadxl import Reader, check, evaluate, predict
from squadxl import preview as samples
from squadxl.data import demo
from squadxl.data.readers import limits
from squadxl.data.readers.reading import read_dataset
from squadxl.data.writers import write_csv
from squadxl.report import cli as report

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def follow(page, monkeypatch):
    """Writes the page's files, and returns its commands' arguments."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    for language, code in blocks:
        if language != "sh" and code.startswith("# "):
            path = Path(code.splitlines()[0].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    monkeypatch.setattr(demo, "PASSAGES", {"train": 30, "dev": 5})
    lines = [line for language, code in blocks if language == "sh" for line in code.splitlines()]
    return [shlex.split(line)[2:] for line in lines]


def test_the_examples_of_a_loss_a_callback_and_an_optimiser_sweep_as_written(monkeypatch):
    for command in follow("extending.md", monkeypatch)[4:]:
        hydra_main(*command, "model.width=16", "model.depth=1", "trainer.max_steps=4")
    for sweep in ("focal", "enough", "sign"):
        assert len({read(path)["nll"] for path in Path("runs", sweep).glob("*/metrics.json")}) == 2
    assert curve("runs/focal/objective.gamma-1", "train/focus")
    assert sorted(read(path)["updates"] for path in Path("runs/enough").glob("*/run.json")) == [
        1,
        4,
    ]


def test_the_commands_of_the_training_page_run(tiny, monkeypatch):
    _repeating, *commands = follow("training.md", monkeypatch)
    for number, command in enumerate(commands):
        run = train(f"run-{number}", *tiny, *command, "trainer.max_steps=2")
        assert read(run / "run.json")["status"] == "finished"


def test_the_commands_of_the_augmentation_page_run(monkeypatch, capsys):
    printing, *commands = follow("augmentation.md", monkeypatch)
    samples.main(printing)
    assert capsys.readouterr().out.count("Made by") == 3
    for number, command in enumerate(commands):
        small = ["model.width=16", "model.depth=1", "trainer.max_steps=2"]
        assert curve(train(f"run-{number}", *command, *small), "train/synthetic_loss")


def test_the_tutorial_leads_from_a_first_run_to_a_table(monkeypatch, capsys):
    training, asking, printing, sweeping, reporting, from_kept = follow("tutorial.md", monkeypatch)
    hydra_main(*training)
    assert output_of(capsys, predict, *asking)["n_best"]
    samples.main(printing)
    assert capsys.readouterr().out.count("drop_sentence, from question") == 3
    hydra_main(*sweeping, "model.width=16", "model.depth=1", "trainer.max_steps=2")
    assert len({read(path)["nll"] for path in Path("runs").glob("*/*/metrics.json")}) == 12

    def figures(arguments):
        capsys.readouterr()
        report.main(arguments)
        return re.findall(r"[+-]\d+\.\d \(.*?\)", capsys.readouterr().out)

    assert [] != figures(reporting) == figures(from_kept)
    page = Path("runs/sentences-report/report.html").read_text("utf-8")
    for named in ("Sentence dropout", "Levers", "Kinds of question", "Disagreements"):
        assert named in page


def test_your_own_documents_lead_from_a_csv_to_asking_a_folder(tiny, monkeypatch, capsys):
    training, checking, tuning, evaluating, asking = follow("documents.md", monkeypatch)
    table = re.search(r"```csv\n(.*?)```", (ROOT / "docs/documents.md").read_text(), re.DOTALL)[1]
    Path("train.csv").write_text(table)
    Path("test.csv").write_text("context,question,answer\nBo made the map.,Who made the map?,Bo\n")
    Path("documents").mkdir()
    for number, row in enumerate(csv.DictReader(table.splitlines())):
        Path(f"documents/{number}.txt").write_text(row["context"])

    small = [each for each in tiny if each.startswith(("data.", "vectors", "model."))]
    hydra_main(*merged([*small, *training, "trainer.max_steps=10"]))
    assert curve("runs/documents", "train/synthetic_loss")
    check.main(checking)
    hydra_main(*tuning)
    assert output_of(capsys, evaluate, *evaluating)["total"] == 1
    assert Path("scored/errors.html").exists()
    answer = output_of(capsys, predict, *asking, "--threshold", "1")
    assert Path(answer["document"]).read_text()[answer["start"] : answer["end"]] == answer["text"]


def test_a_hundred_questions_train_with_unlabelled_text(tiny, files, monkeypatch, capsys):
    training, evaluating, tuning, evaluating_it, _benchmark = follow("few-shot.md", monkeypatch)
    examples = read_dataset(files / "train.json").examples
    for name, part in {"train.csv": examples[:20], "test.csv": examples[-5:]}.items():
        rows = [[each.context, each.question, [*each.golds, ""][0]] for each in part]
        write_csv(Path(name), ["context", "question", "answer"], rows)
    Path("paragraphs.txt").write_text("Ula Vesk opened the Orr canal in 1911 for the city.\n")

    small = [each for each in tiny if each.startswith("vectors")]
    hydra_main(*training, *small, "model.width=16", "trainer.max_steps=10")
    assert read("runs/few/run.json")["data"]["unlabelled"]
    assert output_of(capsys, evaluate, *evaluating)["total"] == 5

    write_encoder(Path("encoder"))
    encoder = ["model.name=encoder", f"model.window={MAX_PIECES}"]
    hydra_main(*tuning, *small, *encoder, "trainer.max_steps=4")
    assert read("runs/few-encoder/run.json")["data"]["unlabelled"]
    assert curve("runs/few-encoder", "train/synthetic_loss")
    assert output_of(capsys, evaluate, *evaluating_it)["total"] == 5


def test_the_example_of_a_users_own_model_works_as_written(monkeypatch, capsys):
    training, evaluating, _feed_forward, sweeping = follow("extending.md", monkeypatch)[:4]
    __import__("test_mine").test_skimmer()

    hydra_main(*training)
    assert output_of(capsys, evaluate, *evaluating) == pytest.approx(
        read("runs/skimmer/metrics.json")
    )
    hydra_main(*sweeping)
    assert len({read(path)["nll"] for path in Path("runs").glob("*-sweep/*/metrics.json")}) == 2


def test_the_example_of_a_users_own_feed_forward_layer_works_as_written(monkeypatch):
    sweeping = follow("extending.md", monkeypatch)[2]
    hydra_main(*sweeping, "model.width=16", "model.depth=1", "trainer.max_steps=2")
    runs = [path.parent for path in Path("runs/feed_forward").rglob("metrics.json")]
    assert len({read(run / "metrics.json")["nll"] for run in runs}) == 3
    for run in runs:
        reader = Reader.load(run, trust=["mine.squared_relu.SquaredReLU"])
        assert reader.answer("Who built it?", "Ada built the mill.").text in "Ada built the mill."


def test_the_notebook_explains_an_answer_and_draws_a_report():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute()
    shown = [each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", [])]
    assert any("data:image/png" in each.get("text/html", "") for each in shown)
    assert any("image/svg+xml" in each for each in shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_commands_that_repeat_an_experiment_write_elsewhere_or_they_would_skip_the_kept_runs():
    text = "\n".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    commands = re.findall(r"python -m scripts\.experiments\.(?!tables|memory_speed)[^`\n]*", text)
    assert commands
    assert [each for each in commands if " --results " not in each] == []


def test_the_documented_limits_are_the_real_ones():
    documented = re.findall(r"`(SQUADXL_MAX_\w+)` \| (\d+)", (ROOT / "docs/data.md").read_text())
    real = [each for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert documented == [(limit.variable, str(limit.default)) for limit in real]
