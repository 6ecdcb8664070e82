import json
import random
from pathlib import Path

import pytest
from support.running import output_of, read, refusal, train

from squadxl import Reader, SquadxlError, evaluate, export

NAMES = ["山田", "佐藤", "鈴木", "高橋", "伊藤", "渡辺"]


def write_japanese(name, count):
    draw, rows = random.Random(name), []
    for _ in range(count):
        person, year = draw.choice(NAMES), f"{draw.randrange(1800, 1990)}年"
        context = f"{'むかし、' * draw.randrange(3)}{person}は{year}に水車を建てた。"
        for question, answer in (("誰が建てたか。", person), ("いつ建てたか。", year)):
            rows.append({"context": context, "question": question, "answer": answer})
    Path(name).write_text(json.dumps(rows))
    return name


def test_a_model_trains_on_japanese_and_answers_from_its_export(tiny, run, capsys):
    data = f"data.train={write_japanese('a.json', 40)}", f"data.dev={write_japanese('b.json', 8)}"
    length = "trainer.max_steps=150", "trainer.val_check_interval=150", "optim.lr=0.01"
    japanese = train("japanese", *tiny, *data, *length, "data.language=ja")
    export.main([str(japanese), "exported"])
    reader, context = Reader.load("exported"), "むかし、鈴木は1777年に水車を建てた。"
    answers = reader.answer_batch(["誰が建てたか。", "いつ建てたか。"], [context] * 2)
    assert [answer.text for answer in answers] == ["鈴木", "1777年"]
    assert output_of(capsys, evaluate, "exported", "b.json") == pytest.approx(
        read(japanese / "metrics.json")
    )

    row = {"context": context, "question": "誰が建てたか。", "answer": "鈴木は"}
    Path("c.json").write_text(json.dumps(row))
    assert output_of(capsys, evaluate, "exported", "c.json")["f1"] == pytest.approx(80)
    assert "data.language" in refusal(capsys, evaluate.main, [str(run), "c.json"])
    with pytest.raises(SquadxlError, match=r"different languages \(en, ja\)"):
        Reader.load(run, "exported")
