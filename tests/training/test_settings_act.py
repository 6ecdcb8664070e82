"""A setting acts or is refused, and a default gives the right result."""

import json
import shutil
from pathlib import Path

import pyarrow
import pytest
from support.building import words
from support.running import assert_same_end, hydra_main, merged, output_of, read, refusal, train
from support.vector_file import write_vector_file

from squadxl import Reader, SquadxlError, check, evaluate, predict, prepare, report, score
from squadxl import preview as augment
from squadxl.runs.folder import RunFolder

CHINESE = [
    {
        "context": f"王小明在{n}年于北京建了一座很大的房子。",
        "question": "谁建的?",
        "answer": "王小明",
    }
    for n in range(4)
]
GERMAN = [
    {
        "context": f"Ada wohnt seit Jahren mit ihrem Hund am Hafen {n}.",
        "question": "Wer?",
        "answer": "Ada",
    }
    for n in range(14)
]


def write(name, rows):
    Path(name).write_text(json.dumps(rows))
    return name


def own_config(name, text):
    Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
    Path("conf", name).write_text(text)
    return "--config-dir=conf"


@pytest.fixture
def brief(tiny):
    return merged([*tiny, "trainer.max_steps=1"])


@pytest.fixture
def bare(files):
    """Data and a length alone."""
    data = [f"data.{name}={files / name}.json" for name in ("train", "dev")]
    return [*data, "trainer=cpu", "trainer.precision=32", "trainer.max_steps=1"]


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("experiment=speedrun dropout.p=0.5", "dropout=none"),
        ("experiment=speedrun dropout.side=question", "dropout=none"),
        ("experiment=speedrun trainer.max_epochs=1", "trainer.max_steps"),
        ("experiment=speedrun objective=rdrop", "without dropout"),
        ("model=bidaf_small dropout.p=0 objective=rdrop", "without dropout"),
        ("experiment=published_txl embedding.common_words=5", "no match features"),
        ("model=qanet model.memory_length=64", "in one piece"),
        ("model.global_memory=true model.segment_length=null", "would do nothing"),
        ("model.global_memory=true model.causal=true", "would do nothing"),
        ("data.holdout=0.2", "without a data.dev"),
        ("+data.columns.context=review", "your own files"),
        ("+vectors.width=50", "vectors=random"),
        ("+data.tests.dev=other.json", "cannot be named dev"),
        ("+data.tests.test=other.json", "cannot be named test"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(overrides, said, capsys):
    offline = "+data.tests.missing=missing.json"  # whatever happens, nothing is downloaded
    arguments = [*overrides.split(), *([] if "columns" in overrides else [offline])]
    assert said in refusal(capsys, train, "run", *arguments, "data.dir=/dev/null/none")


def test_a_rate_in_an_experiments_file_needs_a_kind(brief, capsys):
    text = "# @package _global_\ndefaults: [one_epoch]\ndropout: {p: 0.3}\n"
    own = [own_config("experiment/mine.yaml", text), *brief, "experiment=mine"]
    assert "dropout=none" in refusal(capsys, train, "run", *own)


def test_a_grid_of_kinds_and_rates_may_include_none(brief, capsys):
    grid = ["experiment=one_epoch", "dropout=none,standard", "dropout.p=0.1,0.5"]
    hydra_main("-m", *brief, *grid, "hydra.sweep.dir=sweep")
    rows = [line.split()[1] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == ["finished", "duplicate", "finished", "finished"]


@pytest.mark.parametrize(
    "override",
    [
        "vectors=glove",
        "vectors=spacy",
        "vectors.path=mistyped.txt",
        "data.holdout=0.3",
        "data.test=mistyped.json",
        "data=squad_full_dev",
        "+data.columns.context=review",
    ],
)
def test_a_bundle_refuses_what_it_would_overrule(brief, files, override, capsys):
    prepare.main([*merged([*brief, "data.dev=null", f"data.test={files}/dev.json"]), "--out=b"])
    assert "prepare" in refusal(
        capsys, train, "run", "data.bundle=b", "trainer.max_steps=1", override
    )


def test_a_run_from_a_bundle_is_reported_as_the_run_on_its_files(brief, files):
    vectors = ["vectors=glove", f"vectors.path={write_vector_file('v.txt', files)}"]
    plain = merged([*brief, *vectors, "data.dev=null", "data.holdout=0.3"])
    prepare.main([*plain, "--out=bundle"])
    train("plain", *plain)
    rest = [
        each for each in plain if not each.startswith(("vectors", "data.train", "data.holdout"))
    ]
    train("bundled", *rest, "data.bundle=bundle", "seed=1")
    report.main(["plain", "bundled", "--out=report"])
    assert "| model=txl_small | 2 |" in Path("report/report.md").read_text()


def test_augmentation_from_a_bundle_is_that_on_the_files(tiny, files):
    path = write_vector_file("v.txt", files)
    lines = [f"{word} {n} 1 2 3 4 5 6 7\n" for n, word in enumerate(["not", "died", "Did", "what"])]
    path.write_text(path.read_text() + "".join(lines))
    kinds = ["augment=[cloze,unanswerable,distractor]", "augment.unanswerable.share=1"]
    plain = merged([*tiny, "vectors=spacy", f"vectors.path={path}", *kinds, "trainer.max_steps=4"])
    prepare.main([*plain, "--out=bundle"])
    assert_same_end(train("plain", *plain), train("bundled", *plain, "data.bundle=bundle"))


def test_new_words_need_a_bundle_with_all_vectors(brief, files, capsys, monkeypatch):
    Path("newword.py").write_text("def ask(e, rng):\n    return e._replace(question='unused0?')\n")
    monkeypatch.syspath_prepend(".")
    path = write_vector_file("v.txt", files, unused=1)
    plain = merged([*brief, f"vectors.path={path}", "+augment.new._target_=newword.ask"])
    prepare.main([*plain, "--out=bundle"])
    assert "--all-vectors" in refusal(capsys, train, "bundled", *plain, "data.bundle=bundle")
    prepare.main([*plain, "--out=bundle", "--all-vectors"])
    assert_same_end(train("plain", *plain), train("bundled", *plain, "data.bundle=bundle"))


def test_fine_tuning_takes_what_an_experiment_sets(brief, bare):
    train("base", *brief, "data.max_context_tokens=50", "data.max_question_tokens=70")
    text = (
        "# @package _global_\ndefaults: [{override /model: txl_small}]\nmax_answer_tokens: 7\n"
        "model: {width: 16, depth: 1}\ndata: {language: de, max_context_tokens: 30}\n"
    )
    own = [own_config("experiment/mine.yaml", text), "experiment=mine", "init_from=base"]
    config = RunFolder(train("tuned", *own, *bare)).config()
    found = [
        config["data"][key] for key in ("language", "max_context_tokens", "max_question_tokens")
    ]
    assert [config["max_answer_tokens"], *found] == [7, "de", 30, 70]


def test_prepare_and_augment_take_init_from(run, bare, capsys):
    prepare.main([*bare, f"init_from={run}", "--out=bundle"])
    train("tuned", "data.bundle=bundle", f"init_from={run}", "trainer.max_steps=1")
    augment.main([*bare, f"init_from={run}", "augment=cloze", "--count=1"])
    assert "Made by" in capsys.readouterr().out


def test_fine_tuning_refuses_other_vectors(brief, bare, files, capsys):
    train("base", *brief, f"vectors.path={write_vector_file('v.txt', files)}")
    said = refusal(capsys, train, "tuned", *bare, "init_from=base", "vectors=random")
    assert "Leave out vectors=" in said


def test_a_users_own_vectors_file_is_centred_like_any(brief, files):
    path = write_vector_file("v.txt", files)
    own = own_config("vectors/mine.yaml", f"kind: glove\npath: {path}\n")
    stock = train("stock", *brief, "vectors=glove", f"vectors.path={path}")
    assert_same_end(stock, train("own", own, *brief, "vectors=mine"))


def test_own_training_data_is_not_scored_on_the_demo(brief):
    record = read(train("run", *brief, "data=demo", "data.dev=null") / "run.json")
    assert record["data"]["dev"]["questions"] + record["trained_on"] == 72


def test_moved_vectors_and_a_compact_export_make_an_ensemble(brief, files):
    train("run", *brief, f"vectors.path={write_vector_file('v.txt', files)}")
    Reader.load("run").export("compact", compact=True)
    asked = "Who?", "Ada lives in Oslo."
    before = Reader.load("run", "compact").answer(*asked)
    shutil.rmtree("data")
    Path("v.txt").rename("moved.txt")
    assert Reader.load("run", "compact", vectors="moved.txt").answer(*asked) == before


def test_the_answer_limit_fits_the_training_data_and_is_stored(brief, bare, capsys):
    rows = [
        {"context": f"So {words(45, 100 * n)} .", "question": "What?", "answer": words(45, 100 * n)}
        for n in range(10)
    ]
    own = [f"data.train={write('long.json', rows)}", "data.dev=null"]
    run = train("run", *brief, *own)
    assert "warning" not in capsys.readouterr().err
    assert Reader.load(run)._members[0].architecture.max_answer_tokens == 45
    assert output_of(capsys, check, "long.json")["max_answer_tokens"] == 45
    assert read(train("tuned", *bare, "init_from=run") / "run.json")["max_answer_tokens"] == 45


@pytest.mark.parametrize("stored", ["1461ac5/export", None])
def test_a_question_is_read_to_its_end_or_refused(run, stored):
    reader = Reader.load(Path(__file__).parents[1] / "release" / stored if stored else run)
    context, preamble = "Ada lives in Oslo. Bo plays the oboe.", words(400)
    answers = [reader.answer(f"{preamble} {end}", context) for end in ("Ada?", "Bo?")]
    assert answers[0].no_answer_probability != answers[1].no_answer_probability
    with pytest.raises(SquadxlError, match="513 tokens"):
        reader.answer(words(513), context)


def test_training_refuses_a_question_past_the_limit(brief, capsys):
    assert "Raise that" in refusal(capsys, train, "run", *brief, "data.max_question_tokens=3")


def test_chinese_is_refused_until_a_language_is_given(run, brief, capsys):
    gold = write("zh.json", CHINESE)
    guesses = write("guesses.json", {f"q{n}": "小明" for n in range(1, 5)})
    for command, arguments in [
        (check, [gold]),
        (score, [gold, guesses]),
        (evaluate, [str(run), gold]),
        (predict, [str(run), "--file", gold]),
        (report, [guesses, "--dev", gold]),
    ]:
        assert "--language" in refusal(capsys, command.main, arguments)
        command.main([*arguments, "--language=zh"])
    with pytest.raises(SquadxlError, match=r"data\.language"):
        Reader.load(run).answer("Who?", CHINESE[0]["context"])
    assert Reader.load(run).answer("Where?", "Ada lives in Beijing (北京市).").n_best

    own = [*brief, f"data.train={gold}", f"data.dev={gold}", "data.overfit=true"]
    assert "data.language=zh" in refusal(capsys, train, "refused", *own)
    for language in ("zh", "en"):
        given = train(language, *own, f"data.language={language}")
        assert Reader.load(given).answer("Who?", CHINESE[0]["context"]).n_best


def test_english_vectors_and_rules_are_refused_on_german(brief, files, capsys):
    own = [*brief, f"data.train={write('de.json', GERMAN)}", "data.dev=null"]
    stock = [*own, "vectors=spacy", "data.dir=/dev/null/none", "data.dev=de.json"]
    assert "augmentation is made for" in refusal(capsys, train, "run", *own, "augment=crop")
    assert "vectors are made for" in refusal(capsys, train, "run", *stock)
    assert "vectors.path" in refusal(capsys, train, "run", *stock, "data.language=de")
    train("as-english", *own, "augment=crop", "data.language=en")

    path = write_vector_file("v.txt", files)
    train("base", *brief, f"vectors.path={path}")
    tuned = ["init_from=base", "data.train=de.json", "data.language=de", "trainer.max_steps=1"]
    assert "+vectors.language=de" in refusal(capsys, train, "tuned", *tuned)
    train("tuned", *tuned, "+vectors.language=de")


def test_a_saved_dataset_is_trained_on_and_evaluated(brief, capsys):
    rows = [{"context": f"Ada has {n} hats.", "question": "Who?", "answer": "Ada"} for n in (1, 2)]
    table = pyarrow.Table.from_pylist(rows)
    Path("saved").mkdir()
    with pyarrow.ipc.new_stream("saved/data.arrow", table.schema) as stream:
        stream.write_table(table)
    write("saved/dataset_info.json", {})
    write("saved/state.json", {"_data_files": [{"filename": "data.arrow"}]})
    run = train("run", *brief, "data.dev=saved")
    assert output_of(capsys, evaluate, run, "saved") == pytest.approx(read(run / "metrics.json"))
