import os
import sys
from pathlib import Path
from statistics import mean

import pytest
from support.running import merged, read

from scripts.experiments import documents, few_shot, readers, recording, speedrun, study, tables
from scripts.experiments.pilot import JOBS as PILOT_JOBS
from scripts.experiments.pretraining import JOBS as PRETRAINING_JOBS
from squadxl.launch.config import compose_job
from squadxl.report.sources.scores import Scores
from squadxl.report.sources.settings import group_by
from squadxl.runs.recipe import IMPLIED
from squadxl.runs.recipe import recipe as recipe_of

# Scores files hold these apart, or as the run found them.
RESOLVED = {"seed", "trainer.precision", "vectors.fingerprint", "model.revision"}
RESOLVED |= {"data.train", "data.dev", "data.tests", "data.unlabelled"}
# The kept runs are from commits that had other defaults for these.
CHANGED = {"max_answer_tokens", "vectors.center", "data.negatives"}
JOBS = speedrun.JOBS + PILOT_JOBS + study.JOBS + documents.JOBS + few_shot.JOBS + PRETRAINING_JOBS
RECIPES = group_by(JOBS, lambda job: job.name.partition("/seed")[0])


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_job_has_its_results_and_they_are_of_todays_recipe(recipe):
    today = IMPLIED | recipe_of(compose_job(RECIPES[recipe][0].overrides).config)
    for job in RECIPES[recipe]:
        kept = Scores.load(recording.RESULTS / f"{job.name}.scores.json")
        assert f"seed={kept.seed}" in job.overrides
        assert kept.machine["commit"]
        then = IMPLIED | kept.settings
        assert bool(then["data.unlabelled"]) == bool(today["data.unlabelled"])
        for key in (today.keys() | then.keys()) - RESOLVED - CHANGED:
            assert then.get(key) == today.get(key), key


def test_no_scores_are_kept_but_those_of_the_jobs():
    names = [*(job.name for job in JOBS), "ensemble/speedrun"]
    names += [f"readers/{name}" for name in readers.PRETRAINED]
    folders = [p for p in recording.RESULTS.iterdir() if not p.name.startswith("survey")]
    kept = {path for folder in folders for path in folder.rglob("*.scores.json")}
    assert kept == {recording.RESULTS / f"{name}.scores.json" for name in names}


def test_the_replication_is_the_study_with_other_seeds():
    cells = sorted(recording.RESULTS.glob("study/2_percent/*/*"))
    assert len(cells) == 10
    for cell in cells:
        first = Scores.load(cell / "seed11.scores.json")
        for seed in range(16, 25):
            new = Scores.load(cell / f"seed{seed}.scores.json")
            assert new.seed == seed and new.machine["commit"].startswith("a313c59")
            assert new.settings | {"seed": 11} == first.settings | {"seed": 11}


def test_the_replications_verdicts_rest_on_the_new_seeds_and_the_estimates_beside_them_on_all():
    def architecture(seeds):
        runs = {
            model: [
                Scores.load(path).tests["tests/new_wiki"].metrics["forced_f1"]
                for seed in seeds
                for path in recording.RESULTS.glob(f"study/2_percent/{model}/*/seed{seed}.*")
            ]
            for model in ("txl", "bidaf")
        }
        return f"{mean(runs['txl']) - mean(runs['bidaf']):+.1f} ("

    header, *rows = tables.TABLES["levers_2_percent"]()
    (row,) = (dict(zip(header, row, strict=True)) for row in rows if row[0] == "Transformer-XL")
    assert row["Nine new seeds"].startswith(architecture(range(16, 25)))
    assert row["All 14 seeds"].startswith(architecture(range(11, 25)))


@pytest.mark.parametrize("folder", ["survey", "pilot", "study", "few_shot"])
def test_runs_that_are_compared_had_one_precision_and_one_revision_of_the_encoder(folder):
    kept = [*map(Scores.load, (recording.RESULTS / folder).rglob("*.scores.json"))]
    assert len({run.settings["trainer.precision"] for run in kept}) == 1
    assert len({run.settings.get("model.revision") for run in kept} - {None}) <= 1


@pytest.mark.parametrize("recipe", ["best", "study/2_percent/txl/both"])
def test_a_job_takes_local_test_sets(recipe):
    own = ["+data.tests.new_wiki=a.json", "+data.tests.addsent=b.json"]
    config = compose_job([*RECIPES[recipe][0].overrides, *own]).config
    assert config["data"]["tests"] == {"new_wiki": "a.json", "addsent": "b.json"}


@pytest.mark.parametrize("page", tables.pages(), ids=lambda page: page.name)
def test_the_tables_are_those_of_the_kept_results_and_the_code(page):
    text = page.read_text("utf-8")
    assert tables.with_tables(text) == text
    edited = text.replace(" |\n<!-- end -->", "0 |\n<!-- end -->")
    assert edited != text and tables.with_tables(edited) == text


def test_results_are_kept_a_failure_is_reported_and_nothing_is_run_twice(tiny, monkeypatch, capsys):
    short = merged([*tiny, "trainer.max_steps=2"])
    jobs = [recording.Job("a/good", short, timed=True), recording.Job("bad", ["model=bert"])]
    monkeypatch.setattr(sys, "argv", ["speedrun", "--results", "results"])
    used = {}

    def wait4(pid, options):
        _, status, used[status] = ended = os.wait4(pid, options)
        return ended

    monkeypatch.setattr(recording, "wait4", wait4)
    with pytest.raises(SystemExit, match="1 runs did not finish"):
        recording.record_all(jobs, None)
    kept = Scores.load(Path("results/a/good.scores.json"))
    assert kept.metrics == read("runs/experiments/a/good/metrics.json")
    seconds = read("results/a/good.timing.json")["cpu_seconds"]
    assert seconds == round(used[0].ru_utime + used[0].ru_stime, 1) > 0

    sys.argv.append("--list")
    capsys.readouterr()
    recording.record_all(jobs, None)
    assert capsys.readouterr().out == "bad: model=bert\n"
