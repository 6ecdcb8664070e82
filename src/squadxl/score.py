"""Score anyone's predictions as the official SQuAD 2.0 script does. JSON goes to stdout."""

import json
from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.options import add_columns_option, add_language_option, chosen_language
from squadxl.data.predictions import read_predictions, read_probabilities
from squadxl.data.reading import read_and_report
from squadxl.errors import plain_errors
from squadxl.scoring.official import official_best_scores, official_scores


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m squadxl.score", description=__doc__)
    parser.add_argument("gold", metavar="GOLD", type=Path, help="questions with their answers")
    parser.add_argument(
        "predictions",
        metavar="PREDICTIONS",
        type=Path,
        help='{"id": "answer", ...}, or rows or a table with id and prediction_text',
    )
    parser.add_argument(
        "--na-probs",
        metavar="FILE",
        type=Path,
        help='{"id": probability, ...}, or rows or a table with id and no_answer_probability; '
        "adds the best-threshold scores",
    )
    add_language_option(parser)
    add_columns_option(parser)
    options = parser.parse_args(arguments)
    with plain_errors():
        dataset = read_and_report(options.gold, options.columns).require_labels()
        language = chosen_language(options, dataset)
        golds = {example.id: example.golds for example in dataset.examples}
        ids = list(golds)
        texts = dataset.without_markers(read_predictions(options.predictions, ids))
        scores = official_scores(texts, list(golds.values()), language)
        if options.na_probs:
            predictions = dict(zip(ids, texts, strict=True))
            probabilities = read_probabilities(options.na_probs, ids)
            scores |= official_best_scores(
                [predictions[name] for name in probabilities],
                list(probabilities.values()),
                [golds[name] for name in probabilities],
                language,
            )
        print(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
