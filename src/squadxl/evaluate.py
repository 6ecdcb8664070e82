"""Score a trained model on a labelled file. The scores go to stdout as JSON."""

import json
from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.reading import read_and_report
from squadxl.errors import plain_errors
from squadxl.inference.options import (
    add_model_options,
    add_threshold_option,
    chosen_threshold,
    load_reader,
)
from squadxl.runs.outputs import check_outputs

_WRITTEN = ("metrics.json", "predictions.json", "questions.jsonl")


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m squadxl.evaluate", description=__doc__)
    add_model_options(parser)
    parser.add_argument("file", metavar="FILE", type=Path, help="questions with their answers")
    parser.add_argument("--out", metavar="DIR", type=Path, help="also write the predictions here")
    add_threshold_option(parser)
    options = parser.parse_args(arguments)
    if options.file.is_dir() or options.file.suffix == ".ckpt":
        parser.error(f"{options.file} is not a file of questions. Give RUN first and FILE last")
    with plain_errors():
        if options.out:
            check_outputs([options.out / name for name in _WRITTEN], [options.file])
        dataset = read_and_report(options.file).require_labels()
        reader = load_reader(options)
        from squadxl.inference.reader import evaluate_examples

        threshold = chosen_threshold(options, reader)
        evaluation = evaluate_examples(reader, dataset.examples, threshold)
        if options.threshold is not None:
            evaluation.metrics["threshold"] = threshold  # so that it cannot pass for a plain score
        if options.out:
            evaluation.write(options.out)
        print(json.dumps(evaluation.metrics, indent=1))


if __name__ == "__main__":
    main()
