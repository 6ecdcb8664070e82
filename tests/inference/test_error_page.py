import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.running import output_of, read

from squadxl import Answer, Reader, evaluate
from squadxl.data.corpus import tokenize
from squadxl.data.examples import Example, Gold
from squadxl.inference.error_page import kind_of_error

MILL = "Ada Lind built the mill in 1854. Bo sold it."
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- {{ 7 * 7 }}"


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page.read_text())[1])


@pytest.mark.parametrize(
    ("golds", "text", "kind"),
    [
        (["Ada Lind"], "", "wrong abstention"),
        ([], "Bo", "answered the unanswerable"),
        (["Ada Lind"], "Bo", "wrong sentence"),
        (["Bo"], "1854.", "wrong sentence"),
        (["Ada Lind"], "built", "wrong phrase"),
        (["Ada Lind", "it"], "Bo", "wrong phrase"),
        (["Ada Lind"], "Lind built", "wrong boundary"),
        (["Eva"], "Bo", "gold not in the passage"),
    ],
)
def test_kinds_of_error(golds, text, kind):
    answers = tuple(Gold(gold, MILL.index(gold) if gold in MILL else None) for gold in golds)
    example, start = Example("", "Who?", MILL, answers), MILL.index(text)
    answer = Answer(text, start, start + len(text), 1, 0, ())
    assert kind_of_error(example, answer, 0, tokenize([example])) == kind


def test_the_page_holds_the_scored_answers_and_their_probabilities(run, files, capsys):
    scores = output_of(capsys, evaluate, run, files / "dev.json", "--out", "out")
    data, predictions = data_of(Path("out/errors.html")), read("out/predictions.json")
    questions = data["questions"]
    assert {q["id"]: "" if q["abstains"] else q["best"][0] for q in questions} == predictions
    assert sum(q["kind"] == "correct" for q in questions) == round(scores["exact"] * 0.3)
    assert not re.search(r"https?:|url\(|src=", Path("out/errors.html").read_text())

    first = max(questions, key=lambda q: len(q["shading"]))
    found = Reader.load(run).explain(first["question"], data["contexts"][first["context"]])
    for start, end, *percents in first["shading"]:
        token = found.context_start + found.offsets[found.context_start :, 1].searchsorted(end)
        expected = [100 * found.start_probabilities[token], 100 * found.end_probabilities[token]]
        assert (start, percents) == (found.offsets[token, 0], pytest.approx(expected, abs=0.51))
    assert first["shading"]


@pytest.fixture
def page(run, capsys):
    rows = [
        {"id": MARKUP, "question": MARKUP, "context": f"😀😀 {MARKUP} Ada Lind", "answer": "Ada"},
        *({"question": "When?", "context": MILL, "answer": ""} for _ in range(30)),
        {"question": "Why?", "context": "", "answer": "Bo"},
    ]
    Path("<b>.json").write_text(json.dumps(rows))
    output_of(capsys, evaluate, run, "<b>.json", "--out", "out", "--threshold", 1)
    return Path("out/errors.html")


def test_users_text_stays_text(page):
    assert data_of(page)["questions"][0]["question"] == MARKUP
    assert "<img" not in page.read_text() and "on &lt;b&gt;.json" in page.read_text()


def run_in_browser(page, steps):
    """The JSON that the script `steps` leaves in the page's body."""
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    page.write_text(page.read_text().replace("</body>", f"{steps}</body>"))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync user-data-dir=profile dump-dom"
    if os.geteuid() == 0:  # Chromium refuses to start as root with its sandbox
        flags += " no-sandbox"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), page.absolute().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body[^>]*>(.*)", dom)[1].split("</body>")[0]))


def test_a_long_passage_opens_at_its_answers_and_unfolds_to_the_whole(run, capsys):
    context = f"😀 {MILL * 200} Eva {MILL * 200}"
    Path("long.json").write_text(
        json.dumps({"question": "Who?", "context": context, "answer": "Eva"})
    )
    output_of(capsys, evaluate, run, "long.json", "--out", "out", "--threshold", 1)
    steps = """<script>
    document.querySelector('button[value="everything"]').click();
    const text = (s) => [...document.querySelectorAll(`main ${s}`)].map((e) => e.textContent).join("");
    const seen = [text(".gold"), text(".predicted"), text(".passage").length < 2000];
    for (let button; (button = document.querySelector(".passage button")); ) button.click();
    document.body.textContent = JSON.stringify([...seen, text(".passage")]);
    </script>"""  # noqa: E501
    (predicted,) = read("out/predictions.json").values()
    assert run_in_browser(Path("out/errors.html"), steps) == ["Eva", predicted, True, context]


def test_the_filters_in_a_browser(page):
    steps = """<script>
    const seen = [], look = () => seen.push([byId("count").textContent, byId("questions").children.length]);
    const choose = (name) => { document.querySelector(`button[value="${name}"]`).click(); look(); };
    const type = (id, value) => { byId(id).value = value; byId("filters").oninput(); look(); };
    choose("everything");
    const first = (selector) => [...document.querySelectorAll(`article:first-child ${selector}`)];
    seen.push(["h2", ".gold"].map((s) => first(s).map((each) => each.textContent).join("")));
    byId("more").click(); look();
    type("word", "when"); choose("wrong abstention"); type("word", "why"); type("text", "nothing");
    document.body.textContent = JSON.stringify([document.images.length, ...seen]);
    </script>"""  # noqa: E501
    assert run_in_browser(page, steps) == [
        0,
        ["32 found", 25],
        [MARKUP, "Ada"],
        ["32 found", 32],
        ["30 found", 25],
        ["0 found", 0],
        ["1 found", 1],
        ["0 found", 0],
    ]
