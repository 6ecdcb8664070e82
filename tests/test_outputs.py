"""No command writes over one of its inputs, or over a file that it did not write."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.running import hydra_main, merged, read, refusal, snapshot, tiny_run, train
from support.vector_file import write_vector_file

from squadxl import check, evaluate, export, predict, prepare, report

RUN_FILES = [
    *("questions.jsonl", "predictions.json", "metrics.json", "validations.json", "config.yaml"),
    *("data_problems.json", "traceback.txt", "run.json", "test/questions.jsonl"),
    *("tests/news/predictions.json", "checkpoints/last.ckpt"),
]
EVALUATION = ["questions.jsonl", "predictions.json", "evaluation.json", "errors.html"]
TRAINING = [
    *("data.train={train}", "data.dev={dev}", "data.test={test}", "+data.tests.news={news}"),
    *("data.unlabelled={text}", "augment=cloze", "vectors.path={vectors}", "init_from={model}"),
    *("objective=distillation", "objective.teachers=[{teacher}]", "trainer.max_steps=1"),
]
ASKING = ["{model}", "--vectors={vectors}"]
# Each command's arguments, and the files that it writes for the output named "out".
COMMANDS = {
    "train": (lambda a: hydra_main(*a), [*TRAINING, "hydra.run.dir=out"], RUN_FILES),
    "train from a bundle": (
        lambda a: hydra_main(*a),
        ["data.bundle={bundle}", "model=txl_small", "trainer.max_steps=1", "hydra.run.dir=out"],
        RUN_FILES,
    ),
    "sweep": (
        lambda a: hydra_main(*a),
        ["-m", *TRAINING, "hydra.sweep.dir=out"],
        [f"run/{name}" for name in RUN_FILES],
    ),
    "prepare": (prepare.main, [*TRAINING, "--out=out"], [""]),
    "prepare from a bundle": (prepare.main, ["data.bundle={bundle}", "--out=out"], [""]),
    "evaluate": (evaluate.main, ["{model}", "{dev}", ASKING[1], "--out=out"], EVALUATION),
    "predict": (
        predict.main,
        [*ASKING, "--file={dev}", "--out=out"],
        ["predictions.json", "na_probs.json", "answers.jsonl"],
    ),
    "export": (export.main, ["{model}", "out", ASKING[1]], ["", "vocabulary.json"]),
    "check": (check.main, ["{dev}", "--fixed=out"], [""]),
    "report": (
        report.main,
        ["{predictions}", "--dev={dev}", "--out=out"],
        ["runs.csv", "report.md", "report.html"],
    ),
}
PAIRS = [
    (command, name)
    for command, (_, arguments, _) in COMMANDS.items()
    for name in dict.fromkeys(re.findall(r"\{(\w+)\}", " ".join(arguments)))
]


@pytest.fixture(scope="module")
def inputs(files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    vectors = write_vector_file(folder / "vectors.txt", files)
    overrides = merged([*tiny_run(files), f"vectors.path={vectors}", f"data.dir={folder}"])
    run = train(folder / "run", *overrides, "trainer.max_steps=1")
    prepare.main([*overrides, f"--out={folder / 'bundle'}"])
    return {
        **dict.fromkeys(("train", "text"), files / "train.json"),
        **dict.fromkeys(("dev", "test", "news"), files / "dev.json"),
        **dict.fromkeys(("model", "teacher"), run / "checkpoints/best.ckpt"),
        "vectors": vectors,
        "bundle": folder / "bundle",
        "predictions": run / "predictions.json",
    }


@pytest.mark.parametrize(("command", "name"), PAIRS)
@settings(max_examples=2, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_no_input_changes_when_it_lies_where_the_output_goes(inputs, command, name, data):
    main, arguments, written = COMMANDS[command]
    place = Path("out", data.draw(st.sampled_from(written)))
    shutil.rmtree("work", ignore_errors=True)
    Path("work", place).parent.mkdir(parents=True)
    with contextlib.chdir("work"):
        shutil.copy(inputs[name], place)
        Path("link").symlink_to(place)
        spelling = data.draw(st.sampled_from([place, place.absolute(), "link"]))
        with pytest.raises(SystemExit) as ending:
            main([each.format(**inputs | {name: spelling}) for each in arguments])
        assert ending.value.code
        assert place.read_bytes() == inputs[name].read_bytes()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_file_of_the_users_is_never_replaced(inputs, command):
    main, arguments, written = COMMANDS[command]
    place = Path("out", written[0])
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_text("my notes")
    for _ in range(2):  # a refusal must not make the folder squadxl's
        with pytest.raises(SystemExit):
            main([each.format(**inputs) for each in arguments])
        assert place.read_text() == "my notes"
    place.unlink()
    main([each.format(**inputs) for each in arguments])  # nothing else was wrong


@pytest.mark.parametrize("command", ["prepare", "evaluate", "predict", "check", "report"])
def test_a_command_replaces_its_own_output_until_someone_changes_it(inputs, command, capsys):
    main, arguments, written = COMMANDS[command]
    arguments = [each.format(**inputs) for each in arguments]
    main(arguments)
    main(arguments)
    with Path("out", written[0]).open("a") as file:
        file.write("a correction")
    assert "would overwrite" in refusal(capsys, main, arguments)


def test_no_command_writes_over_a_runs_files(run, files, tiny, capsys):
    before, dev = snapshot(shutil.copytree(run, "run")), str(files / "dev.json")
    for main, arguments in [
        (prepare.main, [*tiny, "--out=run/checkpoints/best.ckpt"]),
        (evaluate.main, ["run", dev, "--out=run"]),
        (predict.main, ["run", "--file", dev, "--out=run"]),
        (check.main, [dev, "--fixed=run/metrics.json"]),
    ]:
        assert "would overwrite" in refusal(capsys, main, arguments)
    assert snapshot("run") == before


def test_an_input_is_safe_in_a_folder_that_holds_a_failed_run(tiny, files, capsys):
    refusal(capsys, train, "run", *tiny, "data.train=missing.json")
    shutil.copy(files / "train.json", "run/questions.jsonl")
    assert "is an input" in refusal(capsys, train, "run", *tiny, "data.train=run/questions.jsonl")
    assert "would overwrite" in refusal(capsys, train, "run", *tiny)


def test_a_sweep_leaves_a_users_file_by_the_name_of_hydras(tiny):
    Path("multirun.yaml").write_text("my: notes\n")
    with pytest.raises(SystemExit, match="would overwrite"):
        hydra_main("-m", *tiny, "hydra.sweep.dir=.")
    assert Path("multirun.yaml").read_text() == "my: notes\n"


def test_two_readings_of_one_file_keep_their_own_held_out_questions(tiny):
    rows = [
        {"context": f"Ada{n} met Bo{n}.", "question": "Who?", "one": f"Ada{n}", "two": f"Bo{n}"}
        for n in range(10)
    ]
    Path("rows.json").write_text(json.dumps(rows))
    own = [*tiny, "data.train=rows.json", "data.dev=null", "trainer.max_steps=1"]
    runs = [train(name, *own, f"+data.columns.answer={name}") for name in ("one", "two")]
    held = [Path(read(run / "run.json")["data"]["dev"]["path"]).read_text() for run in runs]
    assert '"text": "Ada' in held[0] and '"text": "Bo' in held[1]


def test_the_demo_leaves_a_users_file_of_the_same_name(capsys):
    Path("data/demo").mkdir(parents=True)
    Path("data/demo/train.json").write_text("mine")
    assert "would overwrite" in refusal(capsys, train, "run", "data=demo")
    assert Path("data/demo/train.json").read_text() == "mine"
