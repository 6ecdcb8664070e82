"""Augmentation inside a run."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.own import Recorder
from support.running import (
    assert_same_end,
    curve,
    finish,
    hydra_main,
    merged,
    read,
    refusal,
    start,
    train,
)

from squadxl import prepare as prepare_command
from squadxl import preview as samples
from squadxl.data.batching.collator import Collator
from squadxl.data.corpus import tokenize
from squadxl.data.text import tokens
from squadxl.launch.config import compose_job
from squadxl.training.dataset import TrainDataset
from squadxl.training.inputs import prepare
from squadxl.training.settings import Settings

ALL = "augment=[cloze,unanswerable,eda,distractor,crop]"
NEOLOGISE = "+augment.new._target_=support.own.neologise"


def dataset_of(*overrides):
    settings = Settings.parse(compose_job(merged(overrides)).config)
    inputs = prepare(settings)
    return TrainDataset(settings, inputs, settings.architecture.build(inputs.vectors.width)), inputs


def test_a_stopped_run_resumes_bit_for_bit(tiny, monkeypatch):
    overrides = [*tiny, ALL, NEOLOGISE, "+callbacks.stop._target_=support.own.Stop"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setenv("STOP_AT", "batch_end:4")
        train("run", *overrides)
    assert_same_end(train("run", *overrides), train("unbroken", *overrides))
    assert read("run/metrics.json")["nll"] != read(train("real", *tiny) / "metrics.json")["nll"]


def test_two_ranks_equal_one(tiny):
    overrides = [*tiny, ALL, "dropout=none", "optim=adadelta", "trainer.max_steps=6"]
    finish(start(*overrides, "trainer.devices=2", "hydra.run.dir=two"))
    assert_same_end("two", train("one", *overrides), 1e-5)
    for tag in ("real_loss", "synthetic_loss", "synthetic_share"):
        assert dict(curve("two", f"train/{tag}")) == pytest.approx(
            dict(curve("one", f"train/{tag}"))
        )


def test_a_batch_is_what_its_text_would_give_as_real_data(tiny):
    dataset, inputs = dataset_of(*tiny, ALL, NEOLOGISE, "data.max_context_tokens=30")
    for index in (0, 5, 11):
        step = dataset.to_device(dataset[index], torch.device("cpu"))
        chosen, epoch = dataset._read(index).examples, index // dataset.updates_per_epoch
        texts = [dataset.augmenter.augment(n, epoch, index / 12)[0] for n in chosen.tolist()]
        corpus, offsets = tokenize(texts), step.labels.offsets.numpy()
        slow = Collator(corpus, inputs.vocabulary, inputs.vectors)(np.arange(8), offsets, 30)
        labels = (corpus.labels - offsets[:, None]).clip(min=0)
        assert torch.stack(step.labels[:2], 1).tolist() == labels.tolist()

        def per_token(batch, field):
            ids = [text.ids[text.mask] for text in (batch.context, batch.question)]
            values = getattr(batch.words, field)[torch.cat(ids)]
            return values[:, None] == values if field in ("lower", "stem") else values

        for field in vars(slow.words):
            assert torch.equal(per_token(step.batch, field), per_token(slow, field)), field


def test_examples_are_drawn_anew_each_epoch_and_for_each_seed(tiny):
    one, other = (dataset_of(*tiny, "augment=cloze", f"seed={n}")[0].augmenter for n in (0, 1))
    drawn = [each.augment(3, epoch, 0)[0] for each in (one, other) for epoch in (0, 1)]
    assert len(set(drawn)) == 4
    assert one.augment(3, 1, 0)[0] == drawn[1]


@pytest.mark.parametrize(
    ("schedule", "quarters"),
    [
        ("share:1.0,until:0.5", [1, 1, 0, 0]),
        ("share:0.3", [0.3] * 4),
        ("share:1.0,schedule:fade", [0.875, 0.625, 0.375, 0.125]),
    ],
)
def test_synthetic_examples_come_first_or_are_mixed_in_or_fade(tiny, schedule, quarters):
    own = f"+augment.new={{_target_:support.own.neologise,{schedule}}}"
    dataset, _ = dataset_of(*tiny, own, "trainer.max_steps=160")
    synthetic = torch.stack([dataset[n].labels.synthetic for n in range(160)])
    assert synthetic.float().view(4, -1).mean(1).tolist() == pytest.approx(quarters, abs=0.07)


def test_the_curves_keep_real_and_synthetic_loss_apart(tiny):
    whole = "augment.cloze.drop=0"  # or a short sentence may leave no question
    run = train("run", *tiny, "augment=cloze", whole, "trainer.log_every_n_steps=1")
    loss, share, real, synthetic = (
        dict(curve(run, f"train/{tag}"))
        for tag in ("loss", "synthetic_share", "real_loss", "synthetic_loss")
    )
    assert share[8] == 1 and 8 not in real and len(real.keys() & synthetic.keys()) > 3
    for step, part in share.items():
        mixed = part * synthetic.get(step, 0) + (1 - part) * real.get(step, 0)
        assert loss[step] == pytest.approx(mixed, rel=1e-5)


def test_unlabelled_text_is_a_further_source_without_dev_and_in_a_bundle(
    tiny, files, monkeypatch, capsys
):
    dev = read(files / "dev.json")["data"][0]["paragraphs"][0]["context"]
    extra = ["Ula Vesk rowed to the northern island\nin 1931.", "The mill at Orr burned in 1650."]
    Path("more.txt").write_text("\n\n".join([*extra, dev.upper()]))
    overrides = [
        *tiny,
        ALL,
        "data.unlabelled=more.txt",
        "+augment.seen._target_=support.own.Recorder",
    ]
    run = train("run", *overrides)
    assert "1 paragraphs of data.unlabelled are in dev" in capsys.readouterr().err
    assert Recorder.source.unlabelled == extra
    assert read(run / "run.json")["data"]["unlabelled"]["paragraphs"] == 2
    augmenter = dataset_of(*overrides)[0].augmenter
    assert any("1931" in augmenter.augment(n, e, 0)[0].golds for n in range(72) for e in range(4))

    prepare_command.main([*merged(overrides), "--out", "data.bundle"])
    Path("more.txt").write_text("Other text.")
    assert "more.txt has changed" in refusal(capsys, train, "run", *overrides)
    Path("more.txt").unlink()
    tokens._spacy_rules.cache_clear()
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert_same_end(run, train("bundled", *overrides, "data.bundle=data.bundle"))


def test_a_teacher_labels_synthetic_questions_too(run, tiny):
    taught = ["objective=distillation", f"objective.teachers=[{run}]", f"init_from={run}"]
    still = ["dropout=none", "optim.lr=1e-12", "trainer.max_steps=3"]
    student = train("student", *tiny, *taught, *still, ALL, NEOLOGISE)
    assert abs(curve(student, "train/KL")[0][1]) < 1e-5 < curve(student, "train/NLL")[0][1]


def test_one_augmentation_needs_no_name_and_their_order_is_part_of_the_recipe(tiny, capsys):
    named = train("named", *tiny, NEOLOGISE, "+augment.new.ending=ed")
    bare = train("bare", *tiny, "+augment._target_=support.own.neologise", "+augment.ending=ed")
    assert_same_end(named, bare)
    train("run", *tiny, "augment=[cloze,eda]", "trainer.max_steps=1")
    swapped = [*tiny, "augment=[eda,cloze]", "trainer.max_steps=1"]
    assert "other settings" in refusal(capsys, train, "run", *swapped)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        *(
            (f"+augment.bad={{_target_:support.own.break_it,how:'{how}'}}", message)
            for how, message in {
                "text": "augment.bad, given question",
                "moved": "where the context does not have it",
                "blank": "a blank question",
                "unlabelled": "Give () for no answer",
                "no words": "without words",
            }.items()
        ),
        ("augment=cloze|augment.cloze.share=2", "augment.cloze.share=2 is not allowed"),
        ("augment=cloze|+augment.cloze.noise=1", "augment.cloze.noise is not a setting"),
        ("augment=cloze|data.language=de", "rules for English alone"),
        ("+augment.bad.share=0.5", "augment.bad names no class"),
        ("+augment.bad._target_=builtins.object", "__call__(self, example, rng)"),
        (f"{NEOLOGISE}|+augment.new.endng=s", "endng"),
        ("data.unlabelled=more.txt", "Add augment=cloze"),
        ("augment=cloze|data.unlabelled=more.txt", "data.unlabelled=more.txt is not a file"),
    ],
)
def test_bad_settings_and_bad_examples_are_refused(tiny, capsys, overrides, message):
    assert message in refusal(capsys, hydra_main, *tiny, *overrides.split("|"))


def test_the_command_prints_samples(tiny, files, capsys):
    samples.main([*merged([*tiny, "augment=distractor"]), "--count", "3"])
    printed = capsys.readouterr().out
    assert printed.count("Made by:       distractor") == 3
    contexts = [line[15:] for line in printed.splitlines() if line.startswith("Context")]
    assert not any(json.dumps(each) in (files / "train.json").read_text() for each in contexts)
    real = [line[15:] for line in printed.splitlines() if line.startswith("Real context")]
    assert [json.dumps(each) in (files / "train.json").read_text() for each in real] == [True] * 3
    assert "such as augment=cloze" in refusal(capsys, samples.main, tiny)
    ended = [*tiny, "augment=cloze", "--progress", "1"]
    assert "None of" in refusal(capsys, samples.main, ended)
