import gzip
import io
import json
import math
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.running import output_of, refusal

from squadxl import Reader, SquadxlError, predict
from squadxl.data.text import lexicon, tokens
from squadxl.inference.documents import read_documents
from squadxl.scoring.metrics import normalise

QUESTION = "When was Bozora born?"
DOCUMENTS = {
    "kima": "Kima lives in Port Ren. Kima was born in 1901.",
    "blank": " ",
    "bozora": "Tavo built the mill. " * 9 + "Bozora was born in 1854",
    "tavo": "1777 was when Tavo was born.",
}


@pytest.fixture(scope="module")
def reader(run):
    return Reader.load(run, device="cpu")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@given(st.text(), st.text(), st.sampled_from([0, 0.5, 1]))
@example(QUESTION, DOCUMENTS["bozora"], 1)
def test_one_document_gives_what_answer_gives(reader, question, text, threshold):
    alone = reader.answer(question, text, n_best=3, threshold=threshold)
    assert {alone.document, *(span.document for span in alone.n_best)} == {None}
    assert reader.search(question, {"a": text}, n_best=3, threshold=threshold) == replace(
        alone,
        document="a" if alone.text else None,
        n_best=tuple(replace(span, document="a") for span in alone.n_best),
    )


@pytest.mark.parametrize("order", [1, -1])
def test_documents_compare_by_their_odds_against_one_null(reader, order):
    documents = dict([*DOCUMENTS.items()][::order])
    found = reader.search(QUESTION, documents, n_best=30, threshold=1)
    alone = {name: reader.answer(QUESTION, text, threshold=0) for name, text in documents.items()}
    best = min(alone, key=lambda name: alone[name].no_answer_probability)
    assert (found.document, found.text) == (best, alone[best].forced_text)
    assert found.n_best[0].score == pytest.approx(alone[best].n_best[0].score, abs=1e-3)
    assert found.no_answer_probability == pytest.approx(alone[best].no_answer_probability, rel=1e-3)

    def log_odds(span):
        own = alone[span.document]
        return span.score - own.n_best[0].score + math.log(1 / own.no_answer_probability - 1)

    odds = list(map(log_odds, found.n_best))
    assert odds == pytest.approx(sorted(odds, reverse=True), abs=1e-3)
    assert {span.document for span in found.n_best} == DOCUMENTS.keys() - {"blank"}
    assert all(s.text == documents[s.document][s.start : s.end] for s in found.n_best)
    assert len({tuple(normalise(span.text)) for span in found.n_best}) == len(found.n_best)

    none = reader.search(QUESTION, documents, threshold=0)
    total = 1 + sum(1 / each.probability - 1 for each in alone.values())
    assert (none.text, none.document) == ("", None)
    assert none.probability == pytest.approx(1 / total, rel=1e-3)


def test_a_copy_of_a_document_changes_nothing(reader):
    copied = DOCUMENTS | {f"{name} again": text for name, text in DOCUMENTS.items()}
    assert reader.search(QUESTION, copied) == reader.search(QUESTION, DOCUMENTS)


def test_a_later_question_tokenises_and_stems_only_itself(reader, monkeypatch):
    documents, cleaned, stemmed = dict(DOCUMENTS), [], []
    reader.search(QUESTION, documents)
    clean, stems = tokens.clean_text, lexicon._stems
    monkeypatch.setattr(tokens, "clean_text", lambda text: cleaned.append(text) or clean(text))
    monkeypatch.setattr(lexicon, "_stems", lambda w, code: stemmed.extend(w) or stems(w, code))
    reader.search("Who built mills", documents)
    assert (set(cleaned), stemmed) == ({"Who built mills"}, ["who", "mills"])
    documents |= dict.fromkeys(documents, "Eva")
    assert reader.search(QUESTION, documents).forced_text == "Eva"


def test_threads_may_search_different_documents(reader):
    calls = [(q, d) for q in (QUESTION, "Who lives?") for d in (DOCUMENTS, {"a": "Eva lives."})] * 4
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda call: reader.search(*call), calls))
    assert found == [reader.search(*call) for call in calls]


@pytest.mark.parametrize(
    ("documents", "said"),
    [
        ({}, "one or more names"),
        (["Ada"], "mapping"),
        ({"a": None}, "must be str"),
        ({1: "Ada"}, "must be str"),
        ({"a": "Ada", "long": "a" * 2_000_001}, "long: a context"),
        ({"a": "Ada", "zh": "北京" * 9}, "zh: The text"),
    ],
)
def test_wrong_documents_are_explained(reader, documents, said):
    with pytest.raises(SquadxlError, match=said):
        reader.search(QUESTION, documents)


def test_which_files_of_a_folder_count():
    write({"d/a.txt": "A", "d/e/a.txt": "B\0 and so on", "d/f.gz": gzip.compress(b"C")})
    write({"d/g": "D".encode("utf-16"), "d/.h": "E", "d/.git/x": b"\xff", "d/i": "", "d/j": "\n"})
    Path("d/loop").symlink_to(".")
    found = read_documents(map(Path, ["d", "d/e/../a.txt", "d/.h"]))
    assert list(found) == ["d/a.txt", "d/e/a.txt", "d/f.gz", "d/g", "d/.h"]
    assert "".join(text[0] for text in found.values()) == "ABCDE"
    write({"none/.h": "E", "none/i": ""})
    with pytest.raises(SquadxlError, match="none holds no text"):
        read_documents([Path("none")])


@pytest.mark.parametrize("content", [b"%PDF-1.4\n", b"\x89PNG\r\n\x1a\n\0\0", b"\0" * 64, "zip"])
def test_a_file_that_is_not_text_is_named(run, capsys, content):
    write({"d/a.txt": "Ada", "d/b": content})
    if content == "zip":
        with zipfile.ZipFile("d/b", "w") as archive:
            archive.writestr("word/document.xml", "Ada")
    arguments = [str(run), "--question", "Who?", "--context-file", "d"]
    assert "d/b is not a text file" in refusal(capsys, predict.main, arguments)


def test_the_command_asks_a_folder_and_shows_progress(run, reader, capsys, monkeypatch):
    documents = {f"d/{name}": text for name, text in sorted(DOCUMENTS.items())}
    write(documents)
    monkeypatch.setattr(sys, "stdin", io.StringIO(f"{QUESTION}\nWhere does Kima live?"))
    predict.main([str(run), "--threshold", "1", "--context-file", "d"])
    out, err = capsys.readouterr()
    assert [json.loads(line)["document"] for line in out.splitlines()] == [
        reader.search(question, documents, threshold=1).document
        for question in (QUESTION, "Where does Kima live?")
    ]
    assert "Reading" in err


def test_runs_may_follow_the_files(run, capsys):
    write({"a.txt": DOCUMENTS["kima"], "d/b.txt": DOCUMENTS["bozora"]})
    asked = ["--question", QUESTION, "--context-file"]
    for paths, runs in (
        (["a.txt"], [run]),
        (["a.txt", "d"], [run, run / "checkpoints/best.ckpt", run]),
    ):
        after = output_of(capsys, predict, *asked, *paths, *runs)
        assert after == output_of(capsys, predict, *runs, *asked, *paths)
    with pytest.raises(SystemExit):
        predict.main([*asked, "a.txt"])
    assert "required: RUN" in capsys.readouterr().err
