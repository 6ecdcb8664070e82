"""Finding the runs and systems under some folders, and saying why any is left out."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from squadxl.errors import SquadxlError
from squadxl.report.questions import Rows, read_questions
from squadxl.report.scores import ARTICLE, CLUSTERS, DEV, PARAGRAPH, SUFFIX, Scores
from squadxl.report.sources import GoldFile, evaluation_scores, run_scores, system_scores
from squadxl.runs.folder import RunFolder
from squadxl.runs.origin import read_origin

_PREDICTIONS = (".json", ".jsonl", ".csv", ".tsv", ".gz")


class LeftOut(NamedTuple):
    name: str
    status: str
    reason: str


class Answers(NamedTuple):
    read: Callable[[], Rows]
    questions: str | None  # where their file was


class _Source(NamedTuple):
    scores: Scores
    answers: Answers | None = None
    model: Path | None = None  # the run, checkpoint or export that was scored
    init_from: Path | None = None  # as the run's command gave it
    started: str = ""  # when training last began, in ISO format


@dataclass
class Collection:
    runs: list[Scores] = field(default_factory=list)  # on the split that was asked for
    originals: list[Scores] = field(default_factory=list)  # the same, with all their splits
    left_out: list[LeftOut] = field(default_factory=list)
    answers: dict[str, Answers] = field(default_factory=dict)  # by run; kept scores have none


def collect(
    places: Sequence[Path], split: str = DEV, gold: GoldFile | None = None, cluster: str = PARAGRAPH
) -> Collection:
    if cluster not in CLUSTERS:
        raise SquadxlError(f"cluster={cluster} is not allowed: give {' or '.join(CLUSTERS)}.")
    collection, tests = Collection(), set[str]()
    first: dict[tuple[str, int | None, str], str] = {}
    named = _names(_find(places, gold))
    if gold and any(map(_is_predictions, named)):
        gold.check_language()
    read = [_read(path, name, split, gold) for path, name in named.items()]
    _identify_bases([each for each in read if isinstance(each, _Source)])
    scored = [each.scores for each in read if isinstance(each, _Source)]
    wanted = {run.tests[folder].sha256 for run in scored if (folder := run.folder_of(split))}
    for name, found in zip(named.values(), read, strict=True):
        if isinstance(found, LeftOut):
            collection.left_out.append(found)
            continue
        original, answers = found.scores, found.answers
        tests |= {each.removeprefix("tests/") for each in original.tests}
        clustered = original.by_article() if cluster == ARTICLE else original
        run = clustered.on(split)
        if run is None and original.dev in wanted:  # its dev set is the others' test set
            run = clustered.model_copy(update={"split": split})
        if run is None:
            collection.left_out.append(LeftOut(name, "unscored", f"has no scores on {split}"))
        elif (same := (run.dev, run.seed, setting_key(run))) in first:
            reason = f"has the settings and seed of {first[same]}"
            collection.left_out.append(LeftOut(name, "duplicate", reason))
        elif cluster == ARTICLE and len(run.articles) < 2:
            raise SquadxlError(
                f"The questions of {name} have one title or none. Cluster by paragraph."
                if run.articles
                else f"{name} does not record its questions' articles. Score it again with "
                "squadxl.evaluate --out and report on that, or cluster by paragraph."
            )
        else:
            first[same] = run.name
            collection.runs.append(run)
            collection.originals.append(original)
            if answers:
                collection.answers[run.name] = answers
    unscored = any(each.status == "unscored" for each in collection.left_out)
    if unscored and all(run.is_system for run in collection.runs):
        raise SquadxlError(
            f"No run has scores on {split}. They have: {', '.join([DEV, *sorted(tests)])}. Train "
            "with +data.tests.NAME=FILE, or report on the output of squadxl.evaluate --out."
        )
    return collection


def setting_key(run: Scores, without: str = "") -> str:
    """Equal for runs that differ only in their seed. 1 and 1.0 are one value."""
    kept = (item for item in run.settings.items() if item[0] != without)
    return repr(sorted((k, float(v) if type(v) is int else v) for k, v in kept))


def _identify_bases(sources: Sequence[_Source]) -> None:
    """Give each model that another was fine-tuned from the hash of its weights.

    Only the fine-tuned run records that hash, so its base is found by the path in `init_from`.
    """
    for tuned in sources:
        bases = [each for each in sources if each is not tuned and _began_from(tuned, each)]
        if len({each.model.resolve() for each in bases if each.model}) == 1:
            for base in bases:  # one model may have several evaluations
                base.scores.weights = tuned.scores.init_from


def _began_from(tuned: _Source, base: _Source) -> bool:
    if base.model is None or tuned.init_from is None:
        return False
    if base.started > tuned.started:  # the folder has been trained again since
        return False
    if base.scores.parameters not in (None, tuned.scores.parameters):
        return False
    # Either path may be relative to a folder that was not recorded, so only their ends must agree.
    ours, theirs = (_run_of(path).parts[::-1] for path in (tuned.init_from, base.model))
    agreeing = [a == b for a, b in zip(ours, theirs, strict=False) if ".." not in (a, b)]
    return bool(agreeing) and all(agreeing)


def _run_of(model: Path) -> Path:
    """A run's scores are those of its best checkpoint."""
    return model.parents[1] if model.match("checkpoints/best.ckpt") else model


def _source(
    scores: Scores, answers: Answers, model: Path | None, run: dict[str, Any] | None
) -> _Source:
    if run is None:
        return _Source(scores, answers, model)
    given, started = run["config"].get("init_from"), run["record"]["starts"][-1].get("started", "")
    return _Source(scores, answers, model, Path(given) if given else None, started)


def _find(places: Sequence[Path], gold: GoldFile | None) -> list[Path]:
    found: dict[Path, Path] = {}
    for place in places:
        inside = list(_runs_under(place)) or _predictions_in(place, gold)
        if not inside:
            raise SquadxlError(
                f"{place} holds no run. Give a run folder, a {SUFFIX} file, the output of "
                "squadxl.evaluate or a folder above some; or predictions, with --dev FILE."
            )
        found |= {path.resolve(): Path(os.path.normpath(path.absolute())) for path in inside}
    return list(found.values())


def _runs_under(place: Path) -> Iterator[Path]:
    if place.is_file() and place.name.endswith(SUFFIX):
        yield place
    seen = set()
    for name, folders, files in os.walk(place, followlinks=True):
        folder = Path(name)
        folders.sort()
        if folder.resolve() in seen:  # a link that leads back up
            folders.clear()
        elif "run.json" in files:
            folders.clear()
            yield folder
        else:
            if {"metrics.json", "questions.jsonl"} <= set(files):
                yield folder
            yield from (folder / file for file in sorted(files) if file.endswith(SUFFIX))
        seen.add(folder.resolve())


def _predictions_in(place: Path, gold: GoldFile | None) -> list[Path]:
    if gold is None:
        return []
    files = [path for path in sorted(place.glob("*")) if path.suffix in _PREDICTIONS]
    return [p for p in files or [place] if p.is_file() and not p.samefile(gold.dataset.path)]


def _is_predictions(path: Path) -> bool:
    return not path.is_dir() and not path.name.endswith(SUFFIX)


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """Runs are named from the folder that they share, wherever other systems' files lie."""
    runs = [path for path in paths if not _is_predictions(path)]
    names = {path: name.removesuffix(SUFFIX) for path, name in _relative(runs).items()}
    systems = {path: _system_path(path) for path in paths if _is_predictions(path)}
    placed = _relative(list(systems.values()))
    for choice in (
        {path: short.name for path, short in systems.items()},
        {path: placed[short] for path, short in systems.items()},
        {path: f"systems/{name}" for path, name in _relative(list(systems)).items()},
    ):
        if len({*choice.values()} - {*names.values()}) == len(choice):
            break
    return {path: _as_text(name) for path, name in (names | choice).items()}


def _relative(paths: Sequence[Path]) -> dict[Path, str]:
    root = os.path.commonpath([path.parent for path in paths] or [Path()])
    return {path: path.relative_to(root).as_posix() for path in paths}


def _system_path(path: Path) -> Path:
    stem = Path(path.name.removesuffix(".gz")).stem
    return path.parent if stem == "predictions" else path.parent / stem


def _read(path: Path, name: str, split: str, gold: GoldFile | None) -> _Source | LeftOut:
    try:
        if gold and _is_predictions(path):
            rows = gold.score(path)
            return _Source(system_scores(rows, name, gold), Answers(lambda: rows, None))
        if not path.is_dir():
            return _Source(Scores.load(path).model_copy(update={"name": name}))
        if not (path / "run.json").exists():
            scores, origin = evaluation_scores(path, name, gold), read_origin(path)
            if origin is None:
                return _Source(scores, Answers(partial(read_questions, path), None))
            answers = Answers(partial(read_questions, path), origin["data"]["path"])
            model = Path(origin["models"][0]) if len(origin["models"]) == 1 else None
            return _source(scores, answers, model, origin["run"])
        run = RunFolder(path)
        if (status := run.status()) != "finished":
            return LeftOut(name, str(status), _as_text(str(run.record().get("message", ""))))
        scores = run_scores(run, name)
        folder = None if split == DEV else scores.folder_of(split)
        file = run.record()["data"][folder or DEV].get("path")
        answers = Answers(partial(read_questions, path / (folder or "")), file)
        return _source(scores, answers, path, {"record": run.record(), "config": run.config()})
    except SquadxlError as error:
        return LeftOut(name, "unreadable", _as_text(str(error)))


def _as_text(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode("utf-8", "backslashreplace").decode()
