"""Answer one question, those of a file, or those typed in. Answers go to stdout as JSON."""

import io
import sys
import zipfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from squadxl.data.readers.reading import read_and_report
from squadxl.data.writers import print_json
from squadxl.errors import log, plain_errors
from squadxl.files.guard import guarded
from squadxl.inference.answer_files import answer_files, official_predictions, write_answers
from squadxl.inference.documents import read_documents
from squadxl.options.data import add_columns_option
from squadxl.options.model import (
    add_answering_options,
    add_model_options,
    answering,
    chosen_threshold,
)
from squadxl.runs.folder import RunFolder, is_export, is_hub_model


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl predict", description=__doc__)
    add_model_options(parser).required = False  # --context-file takes a RUN that follows it
    asked = parser.add_mutually_exclusive_group()
    asked.add_argument("--question", help="without it, questions are read from stdin, one a line")
    asked.add_argument("--file", type=Path, help="questions in any layout; answers are not needed")
    passage = parser.add_mutually_exclusive_group()
    passage.add_argument("--context", help="the passage's text")
    passage.add_argument(
        "--context-file",
        metavar="PATH",
        type=Path,
        nargs="+",
        action="extend",
        help="text files, or folders of them, with all that they hold but hidden and empty files",
    )
    parser.add_argument(
        "--out",
        type=Path,
        help="with --file: a folder for predictions.json, na_probs.json and answers.jsonl, "
        "or a file ending in .csv",
    )
    parser.add_argument("--n-best", type=int, default=5, metavar="N", help="spans to list (5)")
    add_answering_options(parser)
    add_columns_option(parser)
    options = parser.parse_args(arguments)
    options.runs = options.runs or _take_runs(options.context_file or [])
    if not options.runs:
        parser.error("the following arguments are required: RUN")
    if (options.file is None) == (options.context is None and options.context_file is None):
        parser.error("give a passage with --context or --context-file, or give --file alone")
    if options.out and not options.file:
        parser.error("--out goes with --file; other answers are printed to stdout")
    with plain_errors():
        outputs = answer_files(options.out) if options.out else []
        with guarded("predict", outputs, [*options.runs, options.file, options.vectors]):
            (_answer_file if options.file else _answer_on_passage)(options)


def _take_runs(paths: list[Path]) -> list[Path]:
    """Removes the runs from the end of `--context-file PATH... RUN...`, which has one of each."""
    runs: list[Path] = []
    while len(paths) > 1 and (not runs or _is_model(paths[-1])):
        runs.insert(0, paths.pop())
    return runs


def _is_model(path: Path) -> bool:
    if is_hub_model(path):
        return True
    if path.is_dir():
        return RunFolder(path).best.is_file() or is_export(path)
    return path.is_file() and zipfile.is_zipfile(path)  # a checkpoint, whatever its name


def _answer_on_passage(options: Namespace) -> None:
    documents = read_documents(options.context_file or [])
    with answering(options) as reader:
        threshold = chosen_threshold(options, reader)
        if documents:
            ask = partial(reader.search, documents=documents, progress=True)
        else:
            ask = partial(reader.answer, context=options.context)
        typed = options.question is None
        for question in _typed_questions() if typed else [options.question]:
            answer = ask(question, n_best=options.n_best, threshold=threshold)
            # A program gets JSON Lines, and a person the indented form.
            print_json(asdict(answer), None if typed and not sys.stdout.isatty() else 1)


def _typed_questions() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")  # a stray byte should not end the session
    prompt = "? " if sys.stdin.isatty() else ""
    if prompt:
        log.info("Type a question and press Enter. Ctrl-D ends.")
    while True:
        print(prompt, end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.strip()


def _answer_file(options: Namespace) -> None:
    dataset = read_and_report(options.file, options.columns)
    examples = dataset.examples
    with answering(options) as reader:
        answers = reader.answer_batch(
            [example.question for example in examples],
            [example.context for example in examples],
            n_best=options.n_best,
            threshold=chosen_threshold(options, reader),
            progress=True,
        )
    if options.out:
        write_answers(options.out, examples, answers)
        log.info(f"Wrote {', '.join(map(str, answer_files(options.out)))}")
    else:
        print_json(official_predictions(examples, answers))


if __name__ == "__main__":
    main()
