import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from support.running import OWN_CONFIGS, output_of, read, refusal, train
from support.vector_file import write_vector_file

from squadxl import Reader, SquadxlError, evaluate, export, predict

TRAP = "from pathlib import Path\nPath('ran').touch()\nclass Model: pass\n"


def test_an_export_needs_nothing_else_and_a_moved_run_finds_its_vectors(tiny, files, capsys):
    Path("vectors.txt").write_text("born 1 0 2\nlives 0 1 2\ngoats 3 1 0\n")
    train("first", *tiny, "vectors=glove", "vectors.path=vectors.txt")
    export.main(["first", "export"])
    assert "exists already" in refusal(capsys, export.main, ["first", "export"])
    assert str(Path.cwd()) not in Path("export/squadxl.json").read_text()
    for old, new in (("first", "moved"), ("export", "sent"), ("vectors.txt", "elsewhere.txt")):
        Path(old).rename(new)
    shutil.rmtree("data")

    dev, metrics = files / "dev.json", pytest.approx(read("moved/metrics.json"))
    assert output_of(capsys, evaluate, "sent", dev) == metrics
    assert output_of(capsys, predict, "sent", "--file", dev) == read("moved/predictions.json")
    assert not Path("data").exists()

    assert "--vectors" in refusal(capsys, evaluate.main, ["moved", str(dev)])
    Path("other.txt").write_text("born 1 0 2\n")
    assert "different" in refusal(
        capsys, evaluate.main, ["moved", str(dev), "--vectors", "other.txt"]
    )
    for vectors in ("elsewhere.txt", "sent"):
        assert output_of(capsys, evaluate, "moved", dev, "--vectors", vectors) == metrics
    assert (
        train("tuned", "init_from=sent", *tiny[:2], "trainer.max_steps=1") / "metrics.json"
    ).exists()


def test_a_fine_tuned_run_outlives_the_cache(tiny):
    Path("vectors.txt").write_text("born 1 0 2\nlives 0 1 2\n")
    train("first", *tiny, "vectors.path=vectors.txt")
    train("tuned", "init_from=first", *tiny[:2], "trainer.max_steps=1")
    shutil.rmtree("data")
    assert Reader.load("tuned").answer("Who?", "Ada").n_best
    assert "kind: inherited" in Path("tuned/config.yaml").read_text()


def test_a_compact_export_answers_as_the_run_does_and_can_be_fine_tuned(tiny, files, capsys):
    path = write_vector_file("vectors.txt", files, unused=20)
    train("run", *tiny, f"vectors.path={path}", "trainer.max_steps=3")
    export.main(["run", "small", "--compact"])
    asked = ("Where is unused3?", "Ada plays the oboe. Bo lives in unused4.")
    expected = Reader.load("run").answer(*asked).no_answer_probability
    path.unlink()
    shutil.rmtree("data")
    found = Reader.load("small").answer(*asked)
    assert found.no_answer_probability == pytest.approx(expected, abs=2e-3)

    Reader.load("small").export("again")
    assert Reader.load("again").answer(*asked) == found
    train("tuned", "init_from=small", *tiny[:2], "trainer.max_steps=1")
    assert Reader.load("tuned").answer(*asked).n_best
    assert "compact export" in refusal(capsys, train, "other", *tiny, "vectors.path=small")
    Path("small/vectors.npy.gz").write_bytes(b"junk")
    with pytest.raises(SquadxlError, match="damaged"):
        Reader.load("small")


def test_a_vector_file_with_one_word_edited_is_refused(tiny, files):
    path = write_vector_file("vectors.txt", files, unused=2)
    Path("edited.txt").write_text(path.read_text().replace("unused1", "unused2"))
    run = train("run", *tiny, f"vectors.path={path}", "trainer.max_steps=1")
    with pytest.raises(SquadxlError, match="are different"):
        Reader.load(run, vectors="edited.txt")


def test_a_users_own_classes_are_built_only_when_trusted(tiny, files, capsys):
    run = train("run", OWN_CONFIGS, *tiny, "model=fickle", "dropout=halve", "embedding=word_char")
    arguments = [str(run), str(files / "dev.json"), "--trust", "support.own.Fickle"]
    assert "--trust support.own.HalveEveryOther" in refusal(capsys, evaluate.main, arguments)
    scores = output_of(capsys, evaluate, *arguments, "--trust", "support.own.HalveEveryOther")
    assert scores == pytest.approx(read(run / "metrics.json"))


def tampered(run, change):
    stored = torch.load(run / "checkpoints/best.ckpt")
    change(stored)
    torch.save(stored, "tampered.ckpt")
    return "tampered.ckpt"


@pytest.mark.parametrize(
    "target", ["trap.Model", "squadxl.models.bidaf.nn.Linear", "squadxl.layers.Segmenter"]
)
@pytest.mark.parametrize("where", ["model", "nested"])
def test_a_stored_class_name_runs_no_code(run, monkeypatch, target, where):
    Path("trap.py").write_text(TRAP)
    monkeypatch.syspath_prepend(".")
    change = {"_target_": target} if where == "model" else {"pointer": [{"_target_": target}]}
    with pytest.raises(SquadxlError, match="outside squadxl"):
        Reader.load(
            tampered(run, lambda stored: stored["card"]["blueprint"]["model"].update(change))
        )
    assert "trap" not in sys.modules


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"extra": Payload()}, "objects other than tensors"),
        ({"format_version": 99}, "Upgrade squadxl"),
        ({"format": "other"}, "not a squadxl checkpoint"),
        ({"card": {}}, "damaged"),
        ({"weights": {}}, "do not fit"),
    ],
)
def test_a_foreign_or_newer_checkpoint_is_refused(run, change, said):
    with pytest.raises(SquadxlError, match=said):
        Reader.load(tampered(run, lambda stored: stored.update(change)))
    assert not Path("ran").exists()


@pytest.mark.parametrize("damage", ["cut", "flipped"])
@pytest.mark.parametrize(
    "name",
    [
        "run/checkpoints/best.ckpt",
        "run/run.json",
        "export/model.safetensors",
        "export/vectors.npy",
        "export/squadxl.json",
    ],
)
def test_a_damaged_file_is_refused(run, name, damage):
    Reader.load(shutil.copytree(run, "run")).export("export")
    content = bytearray(Path(name).read_bytes())
    content[len(content) // 2] ^= 0xFF
    Path(name).write_bytes(content[: len(content) // 2] if damage == "cut" else content)
    with pytest.raises(SquadxlError, match="damaged"):
        Reader.load(Path(name).parts[0])


@pytest.mark.parametrize("name", ["run/run.json", "export/squadxl.json"])
def test_a_newer_folder_is_refused(run, name):
    Reader.load(shutil.copytree(run, "run")).export("export")
    Path(name).write_text(json.dumps(read(name) | {"format_version": 99}))
    with pytest.raises(SquadxlError, match="Upgrade squadxl"):
        Reader.load(Path(name).parts[0])
