"""hf:NAME, wherever a run may stand."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from support.running import curve, finish, last, output_of, read, refusal, start, train

from squadxl import Reader, SquadxlError, evaluate, predict, report
from squadxl.launch.config import compose_job
from squadxl.models.hugging_face import read_encoder

PAIR = ("Who sold it?", "Ada built the mill and Bo sold it")


def test_it_gives_the_span_that_plain_transformers_does(encoders):
    folder = encoders / "answers"
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(*PAIR, return_tensors="pt")
    output = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)(**inputs)
    inside = [n for n, side in enumerate(inputs.sequence_ids()) if side == 1]
    _, first, final = max(
        (output.start_logits[0, a] + output.end_logits[0, b], a, b)
        for a in inside
        for b in inside
        if a <= b
    )
    answer = Reader.load(f"hf:{folder}").answer(*PAIR)
    words = [
        inputs.word_to_chars(inputs.token_to_word(n), sequence_index=1) for n in (first, final)
    ]
    assert (answer.start, answer.end) == (words[0].start, words[1].end)


def test_only_a_model_that_learned_to_abstains(encoders):
    assert Reader.load(f"hf:{encoders / 'abstains'}").answer(*PAIR).text == ""
    reader = Reader.load(f"hf:{encoders / 'answers'}")
    network = reader._members[0].model.network
    network.qa_outputs.weight.data[:, 0] *= -1  # now [CLS] happens to score highest
    assert reader.answer(*PAIR).no_answer_probability < 1e-9


def test_the_commands_take_it(encoders, files, run, capsys):
    model, dev = f"hf:{encoders / 'answers'}", files / "dev.json"
    scores = output_of(capsys, evaluate, model, dev, "--out", "scored")
    (recorded,) = read("scored/evaluation.json")["encoders"]
    assert recorded["revision"] == read_encoder(str(encoders / "answers"), None).revision
    assert scores["abstain_rate"] == 0 and scores["nll"] is None
    together = output_of(capsys, evaluate, run, model, dev)
    assert together != scores and together["nll"] > 0
    Path("mill.txt").write_text(PAIR[1])
    asked = output_of(capsys, predict, "--question", PAIR[0], "--context-file", "mill.txt", model)
    assert asked["text"] == Reader.load(model).answer(*PAIR).text
    Reader.load(model).export("export")
    assert output_of(capsys, evaluate, "export", dev) == scores

    assert "--dev FILE" in refusal(capsys, report.main, [str(run), model])
    report.main([str(run), model, "export", "--dev", str(dev), "--out", "report"])
    for name in ("hf:", "export"):
        (row,) = (line for line in Path("report/runs.csv").read_text().splitlines() if name in line)
        assert f"{scores['f1']:.2f}"[:-1] in row


def test_fine_tuning_it_teaches_it_to_abstain(plain, encoders):
    base = f"hf:{encoders / 'answers'}"
    held_out = [each for each in plain if not each.startswith(("data.dev", "data.dir"))]
    run = train("run", *held_out, f"init_from={base}", "trainer.max_steps=30")
    assert read(run / "metrics.json")["abstain_rate"] > 0
    assert last(run)["card"]["training_config"]["optim"]["algorithm"] == "adamw"
    preset = compose_job(["model=pretrained"]).config["optim"]["weight_decay"]
    assert last(run)["card"]["training_config"]["optim"]["weight_decay"] == preset
    still = train("still", *plain, f"init_from={base}", "optim.lr=1e-9", "trainer.max_steps=1")
    torch.testing.assert_close(last(still)["weights"], Reader.load(base)._checkpoints[0].weights)


def test_the_base_keeps_its_encoder(plain, encoders, capsys):
    tuning = [*plain, f"init_from=hf:{encoders / 'answers'}", "+model.window=32"]
    assert "own encoder" in refusal(capsys, train, "run", *tuning, "+model.name=other")
    named = [*tuning[:-1], "model=pretrained", "model.window=32", "model.name=other"]
    assert "own encoder" in refusal(capsys, train, "run", *named)
    assert "write +model.window" in refusal(capsys, train, "run", *tuning[:-1], "model.window=32")
    assert "Leave out experiment=" in refusal(capsys, train, "run", *tuning, "experiment=few_shot")
    assert read(train("run", *tuning) / "run.json")["encoder"]["name"] == str(encoders / "answers")


def test_it_teaches_on_synthetic_questions_too_and_never_against_abstaining(tiny, encoders):
    teacher = ["objective=distillation", f"objective.teachers=[hf:{encoders / 'answers'}]"]
    teacher += ["objective.weight=1", "objective.temperature=1", "optim.lr=0.01"]
    run = train("run", *tiny, *teacher, "augment=cloze", "augment.cloze.share=0.3")
    assert curve(run, "train/synthetic_share")[0][1] > 0
    assert read(run / "metrics.json")["abstain_rate"] > 50


def test_a_model_that_cannot_answer_is_refused(encoders):
    with pytest.raises(SquadxlError, match="model=pretrained"):
        Reader.load(f"hf:{encoders / 'bert'}")
    with pytest.raises(SquadxlError, match="Give it as hf:"):
        Reader.load(encoders / "answers")
    with pytest.raises(SquadxlError, match="Name a model"):
        Reader.load("hf:")


def test_a_name_in_the_wrong_place_gets_the_right_one(tuning, run, encoders, capsys):
    for name in (run, f"hf:{encoders / 'answers'}"):
        assert "as init_from" in refusal(capsys, train, "run", *tuning, f"model.name={name}")
    with pytest.raises(SquadxlError, match="without hf:"):
        Reader.load(f"hf:{run}")
    with pytest.raises(SquadxlError, match="hf:NAME"):
        Reader.load("deepset/tinyroberta-squad2")


def test_a_model_that_the_hub_lacks_gets_one_line(server, files):
    asking = ["hf:some/model", str(files / "dev.json")]
    process = start(*asking, module=("squadxl.evaluate",), HF_ENDPOINT=server.url)
    (line,) = finish(process, 1).splitlines()
    assert "some/model is not a folder, and cannot be had" in line
    assert any("some/model" in path for path in server.requests)


def test_a_real_model_from_the_hub_answers(capsys):
    name = "distilbert/distilbert-base-cased-distilled-squad"
    try:
        revision = read_encoder(name, None).revision
    except SquadxlError as error:
        if "cannot be had" not in str(error):
            raise
        pytest.skip("the Hugging Face hub cannot be reached")
    context = "The river is slow. " * 150 + "Zoë Korr’s mill opened in 1874. " + "It rains. " * 99  # noqa: RUF001
    rows = [{"context": context, "question": "When did the mill open?", "answer": "1874"}]
    Path("mill.json").write_text(json.dumps(rows))
    assert output_of(capsys, evaluate, f"hf:{name}@{revision}", "mill.json")["exact"] == 100
