"""Score a trained model on labelled files. The scores go to stdout as JSON."""

import json
import zipfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from squadxl.data.examples import Dataset
from squadxl.data.lengths import warn_of_long_answers
from squadxl.data.readers.decoding import is_saved_dataset
from squadxl.data.readers.reading import read_datasets, report_problems
from squadxl.errors import log, plain_errors
from squadxl.files.guard import guarded
from squadxl.options.data import add_columns_option
from squadxl.options.model import (
    add_answering_options,
    add_model_options,
    answering,
    chosen_threshold,
)
from squadxl.runs.folder import SCORE_FILES, is_hub_model
from squadxl.runs.origin import ORIGIN, write_origin

if TYPE_CHECKING:
    from squadxl.inference.reader import Reader

_PAGE = "errors.html"
_WRITTEN = (*SCORE_FILES, ORIGIN, _PAGE)


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="squadxl evaluate", description=__doc__)
    add_model_options(parser)
    parser.add_argument(
        "files", metavar="FILE", type=Path, nargs="+", help="questions with their answers"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="also write the predictions and a page of the errors here, in a folder for each "
        "file if there are several",
    )
    add_answering_options(parser)
    add_columns_option(parser)
    options = parser.parse_args(arguments)
    paths = [*options.runs, *options.files]
    runs = next((n for n in range(1, len(paths)) if not _is_model(paths[n])), len(paths) - 1)
    options.runs, files = paths[:runs], paths[runs:]
    if misplaced := next(filter(_is_model, files), None):
        parser.error(f"{misplaced} is not a file of questions. Give RUN first and FILE last")
    with plain_errors():
        names, several = _names(files), len(files) > 1
        folders = [options.out / name if options.out and several else options.out for name in names]
        outputs = [folder / name for folder in folders if folder for name in _WRITTEN]
        with guarded("evaluate", outputs, [*paths, options.vectors]):
            read = read_datasets(files, options.columns)
            datasets = [report_problems(dataset).require_labels() for dataset in read]
            with answering(options) as reader:
                scores = [
                    _score(reader, *each, options) for each in zip(datasets, folders, strict=True)
                ]
        print(json.dumps(dict(zip(names, scores, strict=True)) if several else scores[0], indent=1))


def _score(
    reader: "Reader", dataset: Dataset, folder: Path | None, options: Namespace
) -> dict[str, Any]:
    from squadxl.inference.error_page import write_error_page
    from squadxl.inference.reader import make_predictor

    threshold = chosen_threshold(options, reader)
    predictor = make_predictor(reader, dataset.examples)
    corpus = predictor.corpus
    warn_of_long_answers(dataset, corpus, predictor.max_answer_tokens)
    evaluation = predictor.evaluation(
        predictor.predict(threshold=threshold, progress=True, keep_probabilities=bool(folder))
    )
    # Scores made with other settings say so, and cannot pass for plain ones.
    if options.threshold is not None:
        evaluation.metrics["threshold"] = threshold
    if options.max_answer_tokens is not None:
        evaluation.metrics["max_answer_tokens"] = options.max_answer_tokens
    if options.language is not None:
        evaluation.metrics["language"] = options.language
    if folder:
        title = f"{' + '.join(map(str, options.runs))} on {dataset.path.name}"
        write_error_page(folder / _PAGE, title, evaluation, corpus)
        write_origin(folder, options.runs, reader._checkpoints, dataset)
        evaluation.write(folder)
        log.info(f"Wrote {folder}. Open {folder / _PAGE} to see the errors.")
    return evaluation.metrics


def _is_model(path: Path) -> bool:
    """A checkpoint is a zip archive, whatever its name."""
    if path.is_dir() or path.suffix == ".ckpt" or is_hub_model(path):
        return not is_saved_dataset(path)
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith("data.pkl") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def _names(files: list[Path]) -> list[str]:
    """Each file's stem; with its folder, and then a number, where that is needed to differ."""
    stems = [Path(file.name.removesuffix(".gz")).stem for file in files]
    placed = [f"{f.absolute().parent.name}-{stem}" for f, stem in zip(files, stems, strict=True)]
    for names in (stems, placed):
        if len({name.casefold() for name in names}) == len(names):
            return names
    return [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]


if __name__ == "__main__":
    main()
