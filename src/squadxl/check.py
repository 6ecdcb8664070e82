"""Say what a data file holds and what is wrong with it. JSON goes to stdout."""

from argparse import ArgumentParser
from pathlib import Path

from squadxl.data.corpus import tokenize
from squadxl.data.lengths import fitting_answer_limit, warn_of_long_answers
from squadxl.data.readers.reading import read_dataset
from squadxl.data.writers import print_json, write_squad
from squadxl.errors import log, plain_errors
from squadxl.files.guard import guarded
from squadxl.options.data import add_columns_option, add_language_option, chosen_language
from squadxl.scoring.data_summary import survey


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl check", description=__doc__)
    parser.add_argument("file", metavar="FILE", type=Path, help="questions in any layout")
    parser.add_argument(
        "--fixed", metavar="OUT", type=Path, help="write it here, repaired, as SQuAD JSON"
    )
    add_language_option(parser)
    add_columns_option(parser)
    parser.add_argument(
        "--max-answer-tokens", metavar="N", default="auto", help="as in training (auto)"
    )
    options = parser.parse_args(arguments)
    asked = options.max_answer_tokens
    if asked != "auto" and not (asked.isdecimal() and int(asked) > 0):
        parser.error("--max-answer-tokens must be 1 or more, or auto")
    with plain_errors(), guarded("check", [options.fixed] if options.fixed else [], [options.file]):
        dataset = read_dataset(options.file, options.columns)
        language = chosen_language(options.language, dataset)
        corpus = tokenize(dataset.examples, language)
        limit = fitting_answer_limit(corpus.labels) if asked == "auto" else int(asked)
        print_json(survey(dataset, corpus, language, limit))
        warn_of_long_answers(dataset, corpus, limit)
        if any(example.answers is None for example in dataset.examples):
            log.info(
                "Questions with no answers or answer field can be predicted, but not trained on."
            )
        if options.fixed:
            write_squad(options.fixed, dataset.examples)
            log.info(f"Wrote {options.fixed}")


if __name__ == "__main__":
    main()
