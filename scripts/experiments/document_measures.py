"""Scores the runs of `documents` on whole articles, which it makes from SQuAD's dev half.

python -m scripts.experiments.document_measures DEV NAME... [--all]
"""

import json
import time
from argparse import ArgumentParser
from pathlib import Path

import torch

from scripts.experiments.recording import RESULTS
from squadxl import Reader
from squadxl.augment import Example, edit_context
from squadxl.data.examples import contexts_of
from squadxl.data.readers.reading import read_dataset
from squadxl.files.atomic import write_json
from squadxl.inference.reader import make_predictor
from squadxl.report.sources.settings import group_by
from squadxl.runtime.hardware import keep_freed_memory

MEASURED = ".documents.json"
_COMPARED = ("articles", "wrong_articles", "unanswerable")
_SEARCH_STEP = (
    15  # a search reads all 16 articles, so each seed takes its own 15th of the questions
)


def question_sets(dev: list[Example]) -> dict[str, list[Example]]:
    """An article is its paragraphs, joined by blank lines."""
    by_title = group_by(dev, lambda example: example.title)
    articles = {title: "\n\n".join(contexts_of(each)) for title, each in by_title.items()}
    titles = list(articles)

    def on_article(example: Example) -> Example:
        before, _, after = articles[example.title].partition(example.context)
        end = len(example.context)
        return edit_context(example, [(0, 0, before), (end, end, after)])

    def on_another(example: Example) -> Example:
        other = titles[(titles.index(example.title) + 5) % len(titles)]
        return example._replace(context=articles[other], answers=())

    asked = [example for example in dev if example.answers][2::3]
    per_article = group_by(asked, lambda example: example.title).values()
    return {
        "articles": list(map(on_article, asked)),
        "wrong_articles": [on_another(example) for each in per_article for example in each[::3]],
        "unanswerable": [on_article(example) for example in dev if not example.answers][::16],
        "capitals": [
            e._replace(question=e.question.upper(), context=e.context.upper()) for e in dev
        ],
        "lower_case": [e._replace(question=e.question.lower().rstrip("? ")) for e in dev],
    }


def score(reader: Reader, examples: list[Example]) -> dict[str, float | None]:
    began = time.process_time()
    predictor = make_predictor(reader, examples)
    predictions = predictor.predict()
    seconds = time.process_time() - began
    metrics = predictor.evaluation(predictions).metrics
    kept = {key: metrics[key] for key in ("total", "f1", "forced_f1", "abstain_rate")}
    return kept | {"cpu_seconds": round(seconds, 1)}


def search(reader: Reader, asked: list[Example], seed: int) -> dict[str, int]:
    documents = {example.title: example.context for example in asked}
    sample = asked[seed % _SEARCH_STEP :: _SEARCH_STEP]
    found = [reader.search(each.question, documents, threshold=1).document for each in sample]
    right = sum(name == each.title for name, each in zip(found, sample, strict=True))
    return {"total": len(sample), "right": right}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("dev", type=Path)
    parser.add_argument("names", nargs="+", help="of finished runs, as in documents/bidaf/seed1")
    parser.add_argument("--all", action="store_true", help="also what only the recipe's row needs")
    parser.add_argument("--runs", type=Path, default=Path("runs/experiments"))
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()
    sets = question_sets(read_dataset(options.dev).examples)
    for name in options.names:
        reader, path = Reader.load(options.runs / name), options.results / f"{name}{MEASURED}"
        done = json.loads(path.read_text()) if path.exists() else {}
        for key in [*sets, "search"] if options.all else _COMPARED:
            if key in done:
                continue
            with torch.autocast("cpu", torch.bfloat16):
                if key == "search":
                    done[key] = search(reader, sets["articles"], int(name.rpartition("seed")[2]))
                else:
                    done[key] = score(reader, sets[key])
            write_json(path, done)


if __name__ == "__main__":
    main()
