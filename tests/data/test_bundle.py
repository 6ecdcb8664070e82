import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.building import settings_of
from support.running import assert_same_end, finish, merged, output_of, read, refusal, start, train
from support.vector_file import write_vector_file

from squadxl import Reader, SquadxlError, evaluate, report
from squadxl import prepare as prepare_command
from squadxl.augment.english import WRITTEN_WORDS
from squadxl.data.demo import generate
from squadxl.runs.bundle import Bundle
from squadxl.training.gathering import changed_data
from squadxl.training.inputs import prepare

ODD = {"context": "Zo\u00eb \ud83d has 3 \U0001f410.", "question": "Who?", "answer": "Zo\u00eb"}
NO_FILES = ["data.train=null", "data.dev=null", "vectors=spacy", "data.bundle=bundle"]


@pytest.fixture
def plain(tiny, files):
    """The overrides that ./bundle is prepared from."""
    Path("odd.json").write_text(json.dumps([ODD, ODD | {"answer": "not there"}]))
    Path("more.json").write_text(json.dumps(generate(2, "more")))
    vectors = ["vectors=spacy", f"vectors.path={write_vector_file('v.txt', files, unused=50)}"]
    tests = ["+data.tests.odd=odd.json", "+data.tests.more=more.json"]
    overrides = merged([*tiny, *vectors, *tests, "trainer.max_steps=3"])
    prepare_command.main([*overrides, "--out", "bundle"])
    return overrides


def inputs_of(*overrides):
    return prepare(settings_of(*merged(overrides)))


@pytest.mark.parametrize("change", ["seed=0", "data.fraction=0.3"])
def test_a_bundle_gives_what_its_files_give(plain, change):
    ours, theirs = inputs_of("data.bundle=bundle", change), inputs_of(*plain, change)
    assert ours.describe() == theirs.describe()
    assert ours.metadata.vectors == theirs.metadata.vectors
    assert not any(word.startswith("unused") for word in ours.vectors.rows)
    for name, (dataset, corpus, problems) in theirs.splits.items():
        split = ours.splits[name]
        assert (split.dataset.examples, split.problems) == (dataset.examples, problems)
        np.testing.assert_equal(vars(split.corpus), vars(corpus))
        np.testing.assert_equal(*(each.vectors.look_up(corpus.words) for each in (ours, theirs)))


def test_a_run_from_a_bundle_alone_is_the_same_run(plain, tiny, files, capsys):
    train("plain", *plain)
    shutil.rmtree("data")
    Path("v.txt").rename("away.txt")
    Path("without.py").write_text(
        "import runpy, sys\n"
        "sys.modules.update(spacy=None, srsly=None, snowballstemmer=None)\n"
        "runpy.run_module('squadxl.train', run_name='__main__', alter_sys=True)\n"
    )
    bundled = [*tiny, *NO_FILES, "trainer.max_steps=3"]
    finish(start(*bundled, "hydra.run.dir=bundled", module=("without",)))
    assert not Path("data").exists()
    assert_same_end("plain", "bundled")

    train("second", *bundled, "seed=1")
    report.main(["plain", "second", "--out", "report"])
    assert "| model=txl_small | 2 |" in Path("report/report.md").read_text()

    train("tuned", "init_from=bundled", "data.bundle=bundle", "trainer.max_steps=1")
    Path("away.txt").rename("v.txt")
    Reader.load("bundled").export("export")
    assert "unused0" in read("export/vector_rows.json")
    scores = output_of(capsys, evaluate, "export", files / "dev.json")
    assert scores == pytest.approx(read("plain/metrics.json"))


@pytest.mark.parametrize(
    ("asked", "kept"), [("null", ["odd", "more"]), ("[more]", ["more"]), ("[]", [])]
)
def test_test_sets_can_be_left_out(plain, asked, kept):
    splits = inputs_of("data.bundle=bundle", f"+data.tests={asked}").splits
    assert list(splits) == ["train", "dev", *(f"tests/{name}" for name in kept)]


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("data.dev=more.json", "data.dev is not what"),
        ("+data.tests=[reddit]", "It has: odd, more"),
        ("data.language=de", "data.language='en'"),
        ("vectors=glove", "vectors.kind='spacy'"),
        ("vectors.path=other.txt", "other word vectors"),
        ("data.bundle=more.json", "not a squadxl bundle"),
        ("data.bundle=nowhere", "squadxl.prepare"),
    ],
)
def test_a_setting_that_a_bundle_would_overrule_is_refused(plain, override, said):
    Path("other.txt").write_text("born 1 2\n")
    with pytest.raises(SquadxlError, match=said):
        inputs_of("data.bundle=bundle", override)


def test_damage_is_refused_or_harmless(plain):
    whole = Path("bundle").read_bytes()
    refused = 0
    for at in range(0, len(whole), len(whole) // 60):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :]):
            Path("damaged").write_bytes(content)
            try:
                Bundle.load(Path("damaged")).save(Path("again"), WRITTEN_WORDS)
            except SquadxlError:
                refused += 1
            else:  # such as a member's date
                assert Path("again").read_bytes() == whole
    assert refused > 80


def test_a_newer_bundle_is_refused():
    with zipfile.ZipFile("bundle", "w") as archive:
        archive.writestr("bundle.json", '{"format": "squadxl bundle", "format_version": 99}')
    with pytest.raises(SquadxlError, match="Upgrade squadxl"):
        Bundle.load(Path("bundle"))


def test_a_changed_bundle_is_noticed(plain):
    data, recorded = settings_of("data.bundle=bundle").data, inputs_of(*plain).describe()["data"]
    assert changed_data(data, recorded) is None
    prepare_command.main([*merged([*plain, "data.dev=more.json"]), "--out", "bundle"])
    assert changed_data(data, recorded) == "bundle"


@pytest.mark.parametrize("override", ["data.trian=x", "vectors=bert"])
def test_a_bad_override_gets_a_short_error(override, capsys):
    refusal(capsys, prepare_command.main, [override, "--out", "bundle"])
    assert not Path("bundle").exists()
