"""Score anyone's predictions as the official SQuAD 2.0 script does. JSON goes to stdout."""

import json
from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.predictions import read_predictions, read_probabilities
from squadxl.data.reading import read_dataset
from squadxl.errors import plain_errors
from squadxl.scoring.official import best_threshold_scores, official_scores


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m squadxl.score", description=__doc__)
    parser.add_argument("gold", metavar="GOLD", type=Path, help="questions with their answers")
    parser.add_argument(
        "predictions", metavar="PREDICTIONS", type=Path, help='JSON: {"id": "answer", ...}'
    )
    parser.add_argument(
        "--na-probs",
        metavar="FILE",
        type=Path,
        help='JSON: {"id": no-answer probability, ...}; adds the best-threshold scores',
    )
    options = parser.parse_args(arguments)
    with plain_errors():
        examples = read_dataset(options.gold).require_labels().examples
        ids, golds = [each.id for each in examples], [each.golds for each in examples]
        predictions = read_predictions(options.predictions, ids)
        scores = official_scores(predictions, golds)
        if options.na_probs:
            probabilities = read_probabilities(options.na_probs, ids)
            scores |= best_threshold_scores(predictions, probabilities, golds)
        print(json.dumps(scores, indent=1))


if __name__ == "__main__":
    main()
