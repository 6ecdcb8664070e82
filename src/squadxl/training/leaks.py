"""Scored text that training would see: in its own data, or through a base or a teacher."""

from collections import Counter
from pathlib import Path

from squadxl.data.examples import contexts_of
from squadxl.data.readers.reading import read_dataset, read_datasets
from squadxl.data.settings import DataSettings
from squadxl.data.splits import Split
from squadxl.data.text.duplicates import in_sketches, shared_questions, sketch
from squadxl.errors import SquadxlError, log
from squadxl.inference.loading import open_checkpoint
from squadxl.runs.checkpoint import Checkpoint
from squadxl.runs.folder import RunFolder, is_hub_model
from squadxl.training.gathering import changed_data
from squadxl.training.settings import Settings

_CHANCE_MATCHES = 0.05  # the share of new passages that a sketch may take for its own


def text_seen(settings: Settings, start: Checkpoint | None) -> list[str]:
    """Sketches of what the base and the teachers were trained on."""
    trust = (settings.objective.model_extra or {}).get("trust") or ()
    models = [(path, open_checkpoint(path, trust)) for path in settings.objective.teachers]
    if settings.init_from is not None and start is not None:
        models.append((settings.init_from, start))
    sketches = []
    for path, checkpoint in models:
        if is_hub_model(path):  # nothing says what it has seen
            continue
        found = checkpoint.metadata.training_text or _sketch_from_files(path)
        if not found and settings.data.holds_out:
            raise SquadxlError(
                f"{path} does not say what text it was trained on, and its data is not at hand, so "
                "an automatic dev set could be that text. Give data.dev."
            )
        sketches += found
    return sketches


def _sketch_from_files(model: Path) -> list[str]:
    """For a model without a sketch: from its run's training files, if they are as they were."""
    run = RunFolder(model if model.is_dir() else model.absolute().parents[1])
    try:
        data, recorded = DataSettings.model_validate(run.config()["data"]), run.record()["data"]
        files = {name: Path(file["path"]) for name, file in recorded.items()}
        if changed_data(data.model_copy(update={"bundle": None}), recorded):
            return []
        read = read_datasets([files["train"], *(data.train or [])[1:]], data.columns)
        held = contexts_of(read_dataset(files["dev"]).examples) if data.holds_out else []
    except (SquadxlError, KeyError):
        return []
    return [sketch(list({e.context for each in read for e in each.examples} - set(held)))]


def warn_of_seen_text(splits: dict[str, Split], seen: list[str]) -> None:
    """The user chose these splits, and what an earlier run has learned cannot be left out."""
    for name in (name for name in splits if name != "train"):
        contexts = contexts_of(splits[name].dataset.examples)
        if (count := len(in_sketches(contexts, seen))) > _CHANCE_MATCHES * len(contexts):
            log.warning(
                f"init_from or a teacher was trained on {count:,} of the {len(contexts):,} "
                f"passages of {name}. If it saw their questions too, those scores are too high."
            )


def find_shared(splits: dict[str, Split]) -> tuple[list[int], dict[str, int]]:
    """The training questions that are scored too, and how many each other split has of them."""
    others = {name: split.dataset.examples for name, split in splits.items() if name != "train"}
    owners = [name for name, examples in others.items() for _ in examples]
    scored = [example for examples in others.values() for example in examples]
    pairs = shared_questions(splits["train"].dataset.examples, scored)
    counts = Counter(owners[index] for index in {theirs for _, theirs in pairs})
    return [ours for ours, _ in pairs], {name: counts[name] for name in others}
