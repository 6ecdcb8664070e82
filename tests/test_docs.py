import re
import shlex
from pathlib import Path

import pytest
from support.running import hydra_main, output_of, read

from squadxl import evaluate
from squadxl.data import demo, limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_example_of_a_users_own_model_works_as_written(monkeypatch, capsys):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/own-model.md").read_text(), re.DOTALL)
    for language, code in blocks:
        if language != "sh":
            path = Path(code.splitlines()[0].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(demo, "PASSAGES", {"train": 30, "dev": 5})
    __import__("test_mine").test_skimmer()

    lines = [line for language, code in blocks if language == "sh" for line in code.splitlines()]
    training, evaluating, sweeping = (shlex.split(line)[3:] for line in lines)
    hydra_main(*training)
    assert output_of(capsys, evaluate, *evaluating) == pytest.approx(
        read("runs/skimmer/metrics.json")
    )
    hydra_main(*sweeping)
    assert len({read(path)["nll"] for path in Path("runs").glob("*-sweep/*/metrics.json")}) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_documented_limits_are_the_real_ones():
    documented = re.findall(r"`(SQUADXL_MAX_\w+)` \| (\d+)", (ROOT / "docs/data.md").read_text())
    real = [each for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert documented == [(limit.variable, str(limit.default)) for limit in real]
