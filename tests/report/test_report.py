import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support.made_up_runs import MARKUP, write_dev, write_grid, write_run
from support.reports import numbers, printed, row, rows_of
from support.running import hydra_main, read, refusal, snapshot

from squadxl import report
from squadxl.report.measures import MEASURES
from squadxl.report.sources.reading import run_scores
from squadxl.report.sources.scores import Scores

OPTIONS = ["--measure", "exact", "--label", "model=txl", "Transformer-XL"]


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    return write_dev(tmp_path_factory.mktemp("dev") / "dev.json")


@pytest.fixture(scope="module")
def grid(dev, tmp_path_factory):
    folder = tmp_path_factory.mktemp("grid")
    write_grid(folder, dev)
    return folder


@pytest.fixture(scope="module")
def written(grid, tmp_path_factory):
    """The grid's report, and its scores in kept/."""
    folder, before = tmp_path_factory.mktemp("report"), snapshot(grid)
    report.main([str(grid), *OPTIONS, "--out", str(folder), "--keep", str(folder / "kept")])
    assert snapshot(grid) == before
    return folder


def two_settings(dev, seeds=(0, 1, 2), other="txl", chance=0.8):
    for seed in seeds:
        write_run(Path(f"runs/a{seed}"), dev, 0.4, seed)
        write_run(Path(f"runs/b{seed}"), dev, chance, seed, other)


def test_a_real_sweep_is_reported(tiny, files, capsys):
    grid = ["dropout=none,discrete", "seed=0,1", "trainer.max_steps=4", "hydra.sweep.dir=sweep"]
    hydra_main("-m", *tiny, *grid, f"+data.tests.seen={files}/train.json", "data.overfit=true")
    output = printed(capsys, "sweep", "--out", "out", "--keep", "kept")
    assert "inconclusive" in row(output, "Effects", "dropout=discrete dropout.p=0.1")[4]
    for line in rows_of("out/runs.csv"):
        metrics = read(f"sweep/{line['run']}/metrics.json")
        kept = Scores.load(Path(f"kept/{line['run']}.scores.json"))
        for key in MEASURES:
            totals = kept.paragraphs[key]
            assert float(line[key]) == metrics[key]
            assert sum(totals.sums) / sum(totals.counts) == pytest.approx(metrics[key], abs=1e-3)
        assert len(kept.paragraphs["f1"].sums) == 5
        seen = kept.on("seen")
        assert len(seen.paragraphs["f1"].sums) == 12
        assert seen.metrics["nll"] == read(f"sweep/{line['run']}/tests/seen/metrics.json")["nll"]


def test_seeds_are_grouped_and_settings_named_by_what_differs(grid, capsys):
    output = printed(capsys, grid)
    scores = [read(path)["f1"] for path in grid.glob("0.1-txl-discrete-0.3-*/metrics.json")]
    cells = row(output, "Scores", "data.fraction=0.1 model=txl dropout=discrete dropout.p=0.3")
    assert cells[1] == "4"
    assert cells[3] == f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f}"
    assert "along with the named ones: model.width." in output


def test_the_planted_effects_are_found_at_each_size(grid, capsys):
    output, section = printed(capsys, grid), "Dropout against architecture"
    for size, gain, winner in (("0.1", 25, "dropout"), ("1", 0, "architecture")):
        cells = row(output, section, f"data.fraction={size} dropout=discrete dropout.p=0.3")
        for cell, truth in zip(cells[2:6], (gain, 10, 0, gain - 10), strict=True):
            assert numbers(cell)[0] == pytest.approx(truth, abs=5)
            assert cell.endswith("*") == (truth != 0)
        assert cells[6] == winner
    assert row(output, "Effects", "data.fraction=1 model=txl dropout=none")[4] == "better"
    unchanged = "data.fraction=1 model=bidaf dropout=discrete dropout.p=0.1"
    assert row(output, "Effects", unchanged)[4] == "inconclusive"


def test_the_interaction_is_the_second_models_extra_gain(dev, capsys):
    for model, dropout, seed in np.ndindex(2, 2, 3):
        names = (("bidaf", "txl")[model], ("none", "locked")[dropout])
        write_run(
            Path(f"runs/{model}{dropout}{seed}"), dev, 0.3 + 0.4 * model * dropout, seed, *names
        )
    cells = row(printed(capsys, "runs"), "against architecture", "dropout=locked dropout.p=0.1")
    assert [numbers(cell)[0] for cell in cells[2:5]] == pytest.approx([20, 20, 40], abs=6)


def test_the_baseline_and_the_measure_can_be_chosen(dev, capsys):
    two_settings(dev)
    cells = row(printed(capsys, "runs", "--baseline", "model=txl"), "Effects", "model=bidaf")
    assert (numbers(cells[2])[0] < -30, cells[4]) == (True, "worse")
    cells = row(printed(capsys, "runs", "--measure", "nll"), "Effects", "model=txl")
    assert (numbers(cells[2])[0] < -1, cells[4]) == (True, "better")
    message = refusal(capsys, report.main, ["runs", "--baseline", "model=bert"])
    assert "model=bert" in message and "model=txl" in message


def test_only_shared_seeds_are_paired(dev, capsys):
    two_settings(dev, seeds=[0])
    write_run(Path("runs/a1"), dev, 0.0, 1)
    write_run(Path("runs/c"), dev, 0.5, 7, "qanet")
    output = printed(capsys, "runs", "--out", "out")
    cells = row(output, "Effects", "model=txl")
    difference = read("runs/b0/metrics.json")["f1"] - read("runs/a0/metrics.json")["f1"]
    assert numbers(cells[2])[0] == round(difference, 1)
    assert (cells[1], cells[4]) == ("1", "seed noise is unknown")
    assert "no shared seed" in row(output, "Effects", "model=qanet")[4]


def test_a_size_without_a_baseline_is_not_compared_with_another(dev, capsys):
    two_settings(dev)
    write_run(Path("runs/small"), dev, 0.1, 0, "txl", fraction=0.1)
    output = printed(capsys, "runs", "--baseline", "model=bidaf", "--out", "out")
    assert row(output, "Effects", "data.fraction=0.1 model=txl")[4] == "no baseline at this size"


def test_minutes_from_unlike_machines_come_with_a_warning(dev, capsys):
    write_run(Path("runs/a"), dev, 0.5, 0)
    other = write_run(Path("runs/b"), dev, 0.5, 1)
    assert "unlike hardware" not in printed(capsys, "runs")
    other.update_record(starts=[other.record()["starts"][0] | {"hardware": {"threads": 8}}])
    assert "unlike hardware" in printed(capsys, "runs")


def test_an_extra_seed_changes_no_baseline(grid, dev, capsys):
    write_run(Path("extra"), dev, 0.75, 9, "txl", "discrete", fraction=0.1)
    effects = [printed(capsys, *places).split("\nEffects\n")[1] for places in ([grid], [grid, "."])]
    assert effects[0] == effects[1]


def test_any_two_models_with_a_dropout_in_common_are_crossed(dev, capsys):
    for model, kind in (("bidaf", "standard"), ("qanet", "locked")):
        for dropout in ("none", kind):
            write_run(Path(f"runs/{model}-{dropout}"), dev, 0.5, 0, model, dropout)
    assert "Dropout is not set against architecture" in printed(capsys, "runs")
    for dropout in ("none", "locked"):
        write_run(Path(f"runs/txl-{dropout}"), dev, 0.5, 0, "txl", dropout)
    assert "Architecture is model=txl minus model=qanet" in printed(capsys, "runs")


def test_broken_and_repeated_runs_are_listed_and_change_no_figure(dev, capsys):
    two_settings(dev)
    before = printed(capsys, "runs")
    bad = {name: write_run(Path("runs", name), dev, 0, 9) for name in ("v", "w", "x", "y", "z")}
    bad["v"].update_record(format_version=2)
    bad["w"].set_status("failed", "The loss turned NaN")
    bad["x"].set_status("running")
    Path("runs/y/config.yaml").write_text("{}")
    Path("runs/z/questions.jsonl").write_text(
        Path("runs/z/questions.jsonl").read_text().split("\n")[0]
    )
    write_run(Path("runs/zero"), dev, 0, 1, dropout="discrete", p=0)
    Path("runs/loop").symlink_to(".")
    after = printed(capsys, "runs", "runs/a0", "--out", "out")
    assert after.startswith(before)
    statuses = {line["run"]: line["status"] for line in rows_of("out/runs.csv") if not line["f1"]}
    unreadable = dict.fromkeys("vyz", "unreadable")
    assert statuses == {"w": "failed", "x": "stopped", "zero": "duplicate", **unreadable}
    assert "The loss turned NaN" in after and "Upgrade squadxl" in after


def test_other_dev_sets_are_not_compared(dev, capsys):
    write_run(Path("runs/a"), dev, 0.4, 0)
    write_run(Path("runs/b"), write_dev(Path("other.json"), 7), 0.8, 0, "txl")
    output = printed(capsys, "runs", "--out", "out")
    assert "2 dev sets" in output and "Effects" not in output
    assert {path.name for path in Path("out").glob("*.svg")} == {"curves-1.svg", "curves-2.svg"}


def test_runs_in_another_precision_are_not_seeds_of_one_setting(dev, capsys):
    write_run(Path("runs/a"), dev, 0.4, 0)
    run = write_run(Path("runs/b"), dev, 0.4, 1)
    run.update_record(starts=[run.record()["starts"][0] | {"precision": "bf16-mixed"}])
    assert row(printed(capsys, "runs"), "Scores", "trainer.precision=bf16-mixed")[1] == "1"


def test_nothing_to_report_is_refused(dev, capsys):
    assert "nowhere holds no run" in refusal(capsys, report.main, ["nowhere"])
    write_run(Path("runs/a"), dev, 0.4, 0).set_status("stopped")
    assert "None of these runs has finished" in refusal(capsys, report.main, ["runs"])


def test_kept_scores_give_the_same_report_and_hold_no_text(grid, written, dev, capsys):
    kept = written / "kept"
    assert printed(capsys, kept, *OPTIONS, "--out", "two") == printed(capsys, grid, *OPTIONS)
    plots = {path.stem for path in written.glob("*.svg")}
    assert plots == {"effects", "levers", "dropout-and-architecture", "curves", "rates", "sizes"}
    for name in ("runs.csv", *(f"{plot}.{kind}" for plot in plots for kind in ("svg", "pdf"))):
        assert (written / name).read_bytes() == Path("two", name).read_bytes()
    assert not any("Ada" in path.read_text() for path in kept.iterdir())

    write_run(Path("runs/1.0-txl-none-0.1-0"), dev, 0.1, 0)
    assert "another run's scores" in refusal(capsys, report.main, ["runs", "--keep", str(kept)])


def test_a_gain_on_one_article_in_six_is_no_finding_when_articles_are_sampled(dev, capsys):
    for seed in range(4):
        write_run(Path(f"runs/a{seed}"), dev, 0.2, seed, tests={"same": (dev, 0.2)})
        write_run(Path(f"runs/b{seed}"), dev, 0.2, seed, "txl", tests={"same": (dev, 0.2)})
    for path in Path("runs").glob("b*/**/questions.jsonl"):
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        rows = [each | {"f1": 1.0} if each["article"] == 2 else each for each in rows]
        path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    usual = row(printed(capsys, "runs", "--keep", "kept"), "Effects", "model=txl")
    for split in ("dev", "same"):
        output = printed(capsys, "kept", "--split", split, "--cluster", "article")
        wider = row(output, "Effects", "model=txl")
        assert "better" in usual and "inconclusive" in wider and "sampling of articles" in output

    by_paragraph, by_article = (
        report.load_settings(["kept"], cluster=each)[0].first.paragraphs["f1"]
        for each in ("paragraph", "article")
    )
    assert by_article.counts == [80] * 6
    assert by_article.sums == pytest.approx(np.reshape(by_paragraph.sums, (6, 10)).sum(1))


@pytest.mark.parametrize(("articles", "cause"), [([], "does not record"), ([0] * 60, "one title")])
def test_articles_must_be_known_to_be_sampled(dev, capsys, articles, cause):
    scores = run_scores(write_run(Path("run"), dev, 0.5, 0), "run")
    scores.model_copy(update={"articles": articles}).save(Path("kept/run.scores.json"))
    assert cause in refusal(capsys, report.main, ["kept", "--cluster", "article"])


def test_kinds_of_question_are_scored_apart(dev):
    scores = run_scores(write_run(Path("run"), dev, 0.5, 0), "run")
    rows = [json.loads(line) for line in Path("run/questions.jsonl").read_text().splitlines()]
    kinds = {
        ("question word", "how many"): lambda e: e.question.startswith("How many"),
        ("answer length", "no answer"): lambda e: not e.answers,
        ("answer length", "2 to 3"): lambda e: e.answers,
        ("context length", "100 to 149"): lambda e: 100 <= len(e.context.split()) <= 149,
    }
    for (aspect, kind), belongs in kinds.items():
        inside = [100 * r["f1"] for r, e in zip(rows, dev.examples, strict=True) if belongs(e)]
        found = scores.slices[aspect][kind]
        assert (found.questions, found.means["f1"]) == (len(inside), round(np.mean(inside), 3))


def test_passages_come_from_the_dev_file_wherever_it_is(capsys):
    two_settings(write_dev(Path("dev.json")))
    shutil.move("dev.json", "moved.json")
    printed(capsys, "runs", "--out", "out")
    assert "--dev" in Path("out/report.html").read_text()
    printed(capsys, "runs", "--out", "out", "--dev", "moved.json", "--measure", "forced_f1")
    better = Path("out/report.html").read_text().split("Where model=txl does better")[1]
    first = better[: better.index("</table>")]
    assert "<mark>Ada Lovelace</mark>" in first
    assert re.search(r"model=txl</td><td>Ada Lovelace \(3 of 3\)", first)
    assert re.search(r"model=bidaf</td><td>Bo \(3 of 3\)", first)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_everywhere(dev, capsys):
    two_settings(dev, other=MARKUP)
    write_run(Path("runs/=1+1<img src=x>\x1b[2J"), dev, 0, 5).set_status("failed", f"@{MARKUP}")
    assert "\x1b" not in printed(capsys, "runs", "--out", "out")

    page = Page(Path("out/report.html"))
    assert "script" not in page.tags
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert f"model={MARKUP}" in page.text and f" {MARKUP} " in page.text

    parts = Path("out/report.md").read_text().split("```")
    prose, latex = "".join(parts[::2]), "".join(parts[1::2])
    assert r"\textbar{} \$x\^{}2\$ \textbackslash{}input\{f\} 5\% \&amp;" in latex
    assert not re.search(r"<script|<img|\*\*b|(?<!\\)\[a|(?<!\\)\$|(?<!\\)://", prose)

    failed = rows_of("out/runs.csv")[-1]
    assert failed["run"].startswith("'=1+1") and failed["reason"].startswith("'@")
    assert "$x^2$" in "".join(ElementTree.parse("out/curves.svg").getroot().itertext())


def test_latex_tables_use_booktabs_and_give_the_parameter_count(dev, capsys):
    write_run(Path("runs/a"), dev, 0.5, 0).update_record(parameters=886_706)
    printed(capsys, "runs", "--out", "out")
    latex = Path("out/report.md").read_text().split("```")[1]
    assert re.findall(r"\\(\w+rule|hline)", latex) == ["toprule", "midrule", "bottomrule"]
    assert re.search(r"& +Parameters +\\\\.*& +886,706 +\\\\", latex, re.DOTALL)


def test_one_validation_draws_no_learning_curve(dev, capsys):
    two_settings(dev)
    for path in Path("runs").glob("*/validations.json"):
        path.write_text(json.dumps(read(path)[-1:]))
    printed(capsys, "runs", "--out", "out")
    assert {path.name for path in Path("out").glob("*.svg")} == {"effects.svg"}
    assert "trainer.val_check_interval" in Path("out/report.html").read_text()


def test_runs_that_always_abstain_are_sent_to_forced_f1(dev, capsys):
    for seed in range(3):
        write_run(Path(f"runs/a{seed}"), dev, 0.3, seed, silent=True)
        write_run(Path(f"runs/b{seed}"), dev, 0.7, seed, "txl", silent=True)
    output = printed(capsys, "runs")
    assert row(output, "Effects", "model=txl")[4:6] == ["always abstain", "see forced F1"]
    assert "--measure forced_f1" in output
    output = printed(capsys, "runs", "--measure", "forced_f1")
    assert row(output, "Effects", "model=txl")[4] == "better" and "abstain" not in output


@pytest.mark.parametrize("key", ["f1", "nll", "total"])
def test_a_file_that_lacks_a_metric_is_left_out(dev, capsys, key):
    two_settings(dev, seeds=[0])
    printed(capsys, "runs", "--keep", "kept")
    metrics, kept = read("runs/b0/metrics.json"), read("kept/b0.scores.json")
    del metrics[key], kept["metrics"][key]
    Path("runs/b0/metrics.json").write_text(json.dumps(metrics))
    Path("kept/b0.scores.json").write_text(json.dumps(kept))
    for place in ("runs", "kept"):
        _, status, reason = row(printed(capsys, place), "Runs left out", "b0")
        assert status == "unreadable" and f"it lacks {key}" in reason


def test_the_margin_decides_what_is_equivalent(dev, capsys):
    two_settings(dev, chance=0.4)
    assert row(printed(capsys, "runs"), "Effects", "model=txl")[4] == "inconclusive"
    assert row(printed(capsys, "runs", "--margin", 15), "Effects", "model=txl")[4] == "equivalent"
    output = printed(capsys, "runs", "--measure", "nll")
    assert "±0.1 nats" in output and row(output, "Effects", "model=txl")[4] == "inconclusive"
    for margin in ("0", "nan"):
        assert "above 0" in refusal(capsys, report.main, ["runs", "--margin", margin])


def test_each_plot_is_a_pdf_too_with_no_type_3_font(written):
    plots = list(written.glob("*.svg"))
    assert len(plots) == 6
    for plot in plots:
        pdf = plot.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_a_pdf_embeds_a_font_for_a_letter_that_the_default_one_lacks(dev, capsys):
    two_settings(dev, seeds=[0])
    printed(capsys, "runs", "--label", "model=txl", "\u306e", "--out", "out")  # STIX has this one
    fonts = set(re.findall(rb"/BaseFont /\w+\+([\w-]+)", Path("out/effects.pdf").read_bytes()))
    assert len(fonts) > 1 and not any(b"LastResort" in font for font in fonts)


def test_a_label_is_in_every_plot_and_beside_the_keys_in_the_csv(written):
    for path in (*written.glob("*.svg"), written / "report.md"):
        assert "Transformer-XL" in path.read_text() and "txl" not in path.read_text(), path.name
    last = rows_of(written / "runs.csv")[-1]
    assert last["setting"] == "data.fraction=1 model=txl dropout=discrete dropout.p=0.3"
    assert last["label"] == "data.fraction=1, Transformer-XL, dropout=discrete, dropout.p=0.3"


def test_a_lever_keeps_its_colour_across_plots(written):
    def legend(plot):
        """Each entry's text, and the colour of the marker before it."""
        svg = (written / f"{plot}.svg").read_text().split('id="legend_1"')[1]
        entries = re.findall(r"<use [^>]*fill: (#\w+).*?<text[^>]*>([^<]*)", svg, re.DOTALL)
        return {text: colour for colour, text in entries}

    dropout = {
        colour
        for plot in written.glob("*.svg")
        for text, colour in legend(plot.stem).items()
        if text.startswith("dropout") and text != "dropout=none"
    }
    model = {
        colour
        for plot in ("effects", "levers", "dropout-and-architecture")
        for text, colour in legend(plot).items()
        if text.startswith(("model", "architecture"))
    }
    assert len(dropout) == len(model) == 1 and dropout != model
    assert legend("curves") == legend("sizes") and len(legend("curves")) == 3


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_no_table_is_cut_off_in_a_window_of_1200_pixels(written):
    measure = """<script>document.title = [...document.querySelectorAll(".wide")]
        .map(each => each.scrollWidth - each.clientWidth).join(" ")</script>"""
    page = (written / "report.html").read_text().replace("Content-Security-Policy", "")
    Path("page.html").write_text(page + measure)
    flags = ["--headless", "--disable-gpu", "--user-data-dir=profile", "--window-size=1200,800"]
    if os.geteuid() == 0:  # Chromium refuses to start as root with its sandbox
        flags.append("--no-sandbox")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", *flags, *offline, "--dump-dom", Path("page.html").absolute().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    hidden = re.search("<title>(.*)</title>", dom)[1].split()
    assert len(hidden) > 5 and set(hidden) == {"0"}


def test_it_needs_no_torch(dev):
    two_settings(dev, seeds=[0])
    code = "import sys; from squadxl import report; report.main(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, "runs", "--out", "out"]).returncode == 0
