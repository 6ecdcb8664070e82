"""Answer one question, or every question of a file. Answers go to stdout as JSON."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from squadxl.data.reading import read_and_report
from squadxl.data.text import decode, read_bytes
from squadxl.errors import note, plain_errors
from squadxl.inference.answer_files import answer_files, official_predictions, write_answers
from squadxl.inference.options import (
    add_model_options,
    add_threshold_option,
    chosen_threshold,
    load_reader,
)
from squadxl.runs.outputs import check_outputs


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m squadxl.predict", description=__doc__)
    add_model_options(parser)
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("--question")
    asked.add_argument("--file", type=Path, help="questions in any layout; answers are not needed")
    passage = parser.add_mutually_exclusive_group()
    passage.add_argument("--context")
    passage.add_argument("--context-file", type=Path, help="a text file")
    parser.add_argument(
        "--out",
        type=Path,
        help="with --file: a folder for predictions.json, na_probs.json and answers.jsonl, "
        "or a file ending in .csv",
    )
    parser.add_argument("--n-best", type=int, default=5, metavar="N", help="spans to list (5)")
    add_threshold_option(parser)
    options = parser.parse_args(arguments)
    if (options.file is None) == (options.context is None and options.context_file is None):
        parser.error("give --question with --context or --context-file, or --file alone")
    if options.out and not options.file:
        parser.error("--out goes with --file; one answer is printed to stdout")
    with plain_errors():
        (_answer_file if options.file else _answer_one)(options)


def _answer_one(options: Namespace) -> None:
    path = options.context_file
    context = options.context if path is None else decode(read_bytes(path), path)
    reader = load_reader(options)
    threshold = chosen_threshold(options, reader)
    answer = reader.answer(options.question, context, n_best=options.n_best, threshold=threshold)
    print(json.dumps(asdict(answer), indent=1))


def _answer_file(options: Namespace) -> None:
    if options.out:
        check_outputs(answer_files(options.out), [options.file])
    examples = read_and_report(options.file).examples
    reader = load_reader(options)
    answers = reader.answer_batch(
        [example.question for example in examples],
        [example.context for example in examples],
        n_best=options.n_best,
        threshold=chosen_threshold(options, reader),
        progress=True,
    )
    if options.out:
        write_answers(options.out, examples, answers)
        note(f"Wrote {', '.join(map(str, answer_files(options.out)))}")
    else:
        print(json.dumps(official_predictions(examples, answers), indent=1))


if __name__ == "__main__":
    main()
