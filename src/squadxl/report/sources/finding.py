"""Finding the runs and systems under some folders, and saying why any is left out."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from squadxl.errors import SquadxlError
from squadxl.report.sources.reading import (
    GoldFile,
    evaluation_scores,
    model_scores,
    run_scores,
    system_scores,
)
from squadxl.report.sources.scores import DEV, SUFFIX, Scores
from squadxl.runs.folder import RunFolder, is_export, is_hub_model

_PREDICTIONS = (".json", ".jsonl", ".csv", ".tsv", ".gz")


class LeftOut(NamedTuple):
    """A run that counts in no figure."""

    name: str
    status: str
    reason: str


class Collection(NamedTuple):
    """All that was found."""

    runs: list[Scores]  # on the split that was asked for
    originals: list[Scores]  # the same, with all their splits
    left_out: list[LeftOut]


def collect(places: Sequence[Path], split: str, gold: GoldFile | None, cluster: str) -> Collection:
    """Read everything under `places`. Predictions files are read only if there is a `gold`."""
    if cluster not in ("paragraph", "article"):
        raise SquadxlError(f"cluster={cluster} is not allowed: give paragraph or article.")
    names = _names(_find([place for place in places if not is_hub_model(place)], gold))
    read = [_read(path, name, gold) for path, name in names.items()]
    read += [model_scores(p, str(p), gold) for p in dict.fromkeys(places) if is_hub_model(p)]
    scored = [each for each in read if isinstance(each, Scores)]
    _identify_bases(scored)
    found = Collection([], [], [each for each in read if isinstance(each, LeftOut)])
    wanted = {test.sha256 for run in scored if (test := run.test_set(split))}
    first: dict[tuple[str, int | None, str], str] = {}
    for original in scored:
        clustered, name = original.by_article() if cluster == "article" else original, original.name
        run = clustered.on(split)
        if run is None and original.dev in wanted:  # its dev set is the others' test set
            run = clustered.model_copy(update={"split": split})
        if run is None:
            found.left_out.append(LeftOut(name, "unscored", f"has no scores on {split}"))
        elif (same := first.setdefault((run.dev, run.seed, run.setting_key()), name)) != name:
            reason = f"has the settings and seed of {same}"
            found.left_out.append(LeftOut(name, "duplicate", reason))
        elif cluster == "article" and len(run.articles) < 2:
            raise SquadxlError(
                f"The questions of {name} have one title or none. Cluster by paragraph."
                if run.articles
                else f"{name} does not record its questions' articles. Score it again with "
                "squadxl evaluate --out and report on that, or cluster by paragraph."
            )
        else:
            found.runs.append(run)
            found.originals.append(original)
    unscored = any(each.status == "unscored" for each in found.left_out)
    if unscored and all(run.is_system for run in found.runs):
        tests = sorted({each.removeprefix("tests/") for run in scored for each in run.tests})
        raise SquadxlError(
            f"No run has scores on {split}. They have: {', '.join([DEV, *tests])}. Train "
            "with +data.tests.NAME=FILE, or report on the output of squadxl evaluate --out."
        )
    return found


def keep_scores(folder: Path, runs: Sequence[Scores]) -> None:
    """Write a scores file for each run, but never over that of another run."""

    def identity(run: Scores) -> tuple[object, ...]:
        return run.dev, run.seed, run.setting_key(), run.metrics

    paths = {folder / f"{run.name}{SUFFIX}": run for run in runs}
    for path, run in paths.items():
        if path.exists() and identity(Scores.load(path)) != identity(run):
            raise SquadxlError(f"{path} holds another run's scores. Choose another --keep folder.")
    for path, run in paths.items():
        if not path.exists() or run.weights not in (None, Scores.load(path).weights):
            run.save(path)


def _find(places: Sequence[Path], gold: GoldFile | None) -> list[Path]:
    found: dict[Path, Path] = {}
    for place in places:
        inside = [place] if is_export(place) else list(_runs_under(place))
        if gold and not inside:
            files = [path for path in sorted(place.glob("*")) if path.suffix in _PREDICTIONS]
            inside = [
                p for p in files or [place] if p.is_file() and not p.samefile(gold.dataset.path)
            ]
        if not inside:
            raise SquadxlError(
                f"{place} holds no run. Give a run folder, a {SUFFIX} file, the output of "
                "squadxl evaluate or a folder above some; or predictions, with --dev FILE."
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


def _is_predictions(path: Path) -> bool:
    return not path.is_dir() and not path.name.endswith(SUFFIX)


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """A run goes by its path below the folder that all share, and predictions by their stem."""

    def relative(paths: Sequence[Path]) -> dict[Path, str]:
        root = os.path.commonpath([path.parent for path in paths] or [Path()])
        return {path: path.relative_to(root).as_posix().removesuffix(SUFFIX) for path in paths}

    def stem(path: Path) -> Path:
        name = Path(path.name.removesuffix(".gz")).stem
        return path.parent if name == "predictions" else path.parent / name

    runs = relative([path for path in paths if not _is_predictions(path)])
    stems = {path: stem(path) for path in paths if _is_predictions(path)}
    for systems in (  # the shortest names that are all different
        {path: short.name for path, short in stems.items()},
        {path: relative([*stems.values()])[short] for path, short in stems.items()},
        {path: f"systems/{name}" for path, name in relative([*stems]).items()},
    ):
        if len({*systems.values()} - {*runs.values()}) == len(systems):
            break
    return {path: _as_text(name) for path, name in (runs | systems).items()}


def _as_text(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return name.encode("utf-8", "backslashreplace").decode()


def _read(path: Path, name: str, gold: GoldFile | None) -> Scores | LeftOut:
    if is_export(path):
        return model_scores(path, name, gold)
    try:
        if gold and _is_predictions(path):
            return system_scores(path, name, gold)
        if not path.is_dir():
            return Scores.load(path).model_copy(update={"name": name})
        if not (path / "run.json").exists():
            return evaluation_scores(path, name, gold)
        run = RunFolder(path)
        if (status := run.status()) != "finished":
            return LeftOut(name, str(status), _as_text(str(run.record().get("message", ""))))
        return run_scores(run, name)
    except SquadxlError as error:
        return LeftOut(name, "unreadable", _as_text(str(error)))


def _identify_bases(runs: Sequence[Scores]) -> None:
    """A base that does not record the hash of its weights is found by the path in `init_from`."""
    known, unknown = {run.weights for run in runs}, [run for run in runs if run.weights is None]
    for tuned in (run for run in runs if run.init_from not in known):
        bases = [each for each in unknown if each is not tuned and _began_from(tuned, each)]
        if len({each.lineage.model.resolve() for each in bases if each.lineage.model}) == 1:
            for base in bases:  # one model may have several evaluations
                base.weights = tuned.init_from


def _began_from(tuned: Scores, base: Scores) -> bool:
    given, actual = tuned.lineage.init_from, base.lineage.model
    if given is None or actual is None or base.parameters not in (None, tuned.parameters):
        return False
    if base.lineage.started > tuned.lineage.started:  # the folder has been trained again since
        return False
    # A run's scores are those of its best checkpoint.
    paths = (p.parents[1] if p.match("checkpoints/best.ckpt") else p for p in (given, actual))
    # Either path may be relative to a folder that was not recorded, so only their ends must agree.
    ends = zip(*(reversed(path.parts) for path in paths), strict=False)
    agreeing = [ours == theirs for ours, theirs in ends if ".." not in (ours, theirs)]
    return bool(agreeing) and all(agreeing)
