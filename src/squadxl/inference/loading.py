"""Opening a run folder, a checkpoint, an export or hf:NAME."""

from collections.abc import Collection, Sequence
from pathlib import Path

from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.files import read_vectors
from squadxl.data.vectors.sources import places_to_look
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError, first_few
from squadxl.files.cache import default_cache_dir
from squadxl.inference.hub import open_hub_model
from squadxl.inference.predictor import TrainedModel
from squadxl.runs.checkpoint import Checkpoint, VectorsUsed
from squadxl.runs.export import read_export
from squadxl.runs.folder import HUB, RunFolder, is_export, is_hub_model, runs_in


def open_checkpoint(path: Path, trust: Collection[str]) -> Checkpoint:
    """A run folder stands for its best checkpoint."""
    checkpoint = _find(path)
    checkpoint.metadata.architecture.require_trust(trust, path)
    return checkpoint


def assemble(checkpoint: Checkpoint, path: Path, vectors: WordVectors) -> TrainedModel:
    metadata = checkpoint.metadata
    model = checkpoint.load_weights(metadata.architecture.build(vectors.width), path)
    if metadata.vectors.center is not None:  # an ensemble's members may share a table
        vectors = vectors.centered_on(metadata.vectors.center)
    return TrainedModel(
        model.eval(), metadata.architecture, Vocabulary(metadata.vocabulary), vectors
    )


def recover_all(
    checkpoints: Sequence[Checkpoint], paths: Sequence[Path], given: Path | None
) -> list[WordVectors]:
    """Each member's vectors. `given` need only be those of some, as beside a compact export."""
    used = [checkpoint.metadata.vectors for checkpoint in checkpoints]
    tables: list[WordVectors] = []
    if given is not None:
        tables.append(read_vectors(given, default_cache_dir()))
        if not any(each.matches(tables[0]) for each in used):
            recover_vectors(used[0], paths[0], given)  # which words the refusal
    found = []
    for each, path in zip(used, paths, strict=True):
        table = next(filter(each.matches, tables), None)
        if table is None:
            tables.append(table := recover_vectors(each, path, None))
        found.append(table)
    return found


def recover_vectors(
    used: VectorsUsed, path: object, given: Path | None, option: str = "--vectors PATH"
) -> WordVectors:
    """The vectors that the model at `path` was trained with, wherever they lie now."""
    if given is not None:
        places = [given]
    elif not used.places:
        return WordVectors.random(used.width)
    else:
        places = places_to_look(list(map(Path, used.places)))
    fault = "they are gone"
    for place in places:
        try:
            vectors = read_vectors(place, default_cache_dir())
        except SquadxlError:
            if given is not None:
                raise
            fault = f"those at {place} cannot be read"
            continue
        if used.matches(vectors):
            return vectors
        if given is not None or str(place) in used.places:
            fault = f"those at {place} are different"
    origin = f"those at {used.places[-1]}" if used.places else "random ones"
    raise SquadxlError(
        f"{path} was trained with word vectors that it does not hold ({origin}), and {fault}. "
        f"Point at a copy with {option}."
    )


def _find(path: Path) -> Checkpoint:
    if is_hub_model(path):
        return open_hub_model(str(path).removeprefix(HUB))
    if path.is_file():
        return Checkpoint.load(path)
    if not path.exists():
        raise SquadxlError(
            f"{path} does not exist. Give a run folder, a checkpoint, an export or {HUB}NAME."
        )
    if is_export(path):
        return read_export(path)
    if (path / "config.json").exists():
        raise SquadxlError(f"{path} looks like a Hugging Face model. Give it as {HUB}{path}.")
    run = RunFolder(path)
    record = run.record()
    if run.best.exists():
        return Checkpoint.load(run.best)
    if record.get("status") == "duplicate":
        raise SquadxlError(f"{path} was trained as {path.parent / record['same_as']}. Give that.")
    if record.get("status") == "failed":
        raise SquadxlError(f"{path} failed before its first validation. See {run.traceback}.")
    if inner := runs_in(path):
        names = first_few(each.path.name for each in inner)
        raise SquadxlError(f"{path} is a folder of runs. Give one of them: {names}.")
    if run.last.exists():
        raise SquadxlError(f"{path} has not been validated yet. Resume it, or give {run.last}.")
    raise SquadxlError(f"{path} holds no checkpoint. Give a run folder, a checkpoint or an export.")
