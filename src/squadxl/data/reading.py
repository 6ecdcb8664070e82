import hashlib, ujson
from pathlib import Path
from squadxl.data.examples import *
from squadxl.data.text import read_bytes


def read_dataset(path):
    b = read_bytes(path)
    return Dataset(
        path,
        hashlib.sha256(b).hexdigest(),
        "squad",
        [
            Example(
                q["id"],
                q["question"],
                p["context"],
                tuple(Gold(a["text"], a["answer_start"]) for a in q["answers"]),
                art["title"],
            )
            for art in ujson.loads(b)["data"]
            for p in art["paragraphs"]
            for q in p["qas"]
        ],
    )
