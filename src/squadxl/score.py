"""Score anyone's predictions as the official SQuAD 2.0 script does. JSON goes to stdout."""

import json
from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.readers.predictions import predictions_by_id, read_probabilities
from squadxl.data.readers.reading import read_and_report
from squadxl.errors import plain_errors
from squadxl.options.data import add_columns_option, add_language_option, chosen_language
from squadxl.scoring.metrics import official_best_scores, official_scores


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl score", description=__doc__)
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
    parser.add_argument(
        "--only-predicted",
        action="store_true",
        help="score the questions that have a prediction, and count the others as left_out",
    )
    add_language_option(parser)
    add_columns_option(parser)
    options = parser.parse_args(arguments)
    with plain_errors():
        dataset = read_and_report(options.gold, options.columns).require_labels()
        language = chosen_language(options.language, dataset)
        golds = {example.id: example.golds for example in dataset.examples}
        predicted = predictions_by_id(options.predictions, list(golds), options.only_predicted)
        ids, texts = list(predicted), dataset.without_markers(list(predicted.values()))
        scores = official_scores(texts, [golds[name] for name in ids], language)
        if options.only_predicted:
            scores["left_out"] = len(golds) - len(ids)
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
