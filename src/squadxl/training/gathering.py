"""Reading a run's splits and word vectors, from files or from a bundle, and checking them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from squadxl.data.corpus import tokenize_cached
from squadxl.data.examples import Dataset, contexts_of
from squadxl.data.lengths import check_questions
from squadxl.data.settings import UNLABELLED, DataSettings, VectorSettings
from squadxl.data.splits import Split, file_digests, read_splits
from squadxl.data.text.duplicates import in_sketches
from squadxl.data.text.languages import ANY_LANGUAGE, ENGLISH, looks_english, refuse_unspaced
from squadxl.data.vectors.files import read_vectors
from squadxl.data.vectors.sources import find_vectors, vectors_language
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError, log
from squadxl.inference.loading import recover_vectors
from squadxl.runs.bundle import Bundle, read_header
from squadxl.runs.checkpoint import CheckpointMetadata


def gather(
    data: DataSettings,
    vectors: VectorSettings,
    base: CheckpointMetadata | None,
    seen: list[str],
    english_rules: bool,
) -> Bundle:
    """Quick refusals come first: each file is read before any is tokenised.

    Args:
        base: The model that is fine-tuned, whose vectors the run must have.
        seen: Sketches of the text that the base and the teachers were trained on.
        english_rules: Whether an augmentation is for English alone.
    """
    stored = _open_bundle(data.bundle, data, seen) if data.bundle else None
    if stored is None:
        datasets = read_splits(data, seen)
    else:
        datasets = {name: split.dataset for name, split in stored.splits.items()}
    _check_language(data, datasets, _language_of(vectors, data, base), english_rules)
    table = _vectors(vectors, data, base, stored)
    if stored is None:
        corpora = (tokenize_cached(d, data.cache_dir, data.language) for d in datasets.values())
        pairs = zip(datasets.items(), corpora, strict=True)
        stored = Bundle({n: Split(d, corpus, [*d.problems]) for (n, d), corpus in pairs}, table)
    for dataset, corpus, _ in stored.splits.values():
        remedy = f"Raise that, or shorten it in {dataset.path}."
        check_questions(dataset.examples, corpus, data.max_question_tokens, remedy)
    return replace(stored, vectors=table)


def changed_data(data: DataSettings, recorded: dict[str, Any]) -> str | None:
    """The file that differs from the "data" of an earlier `describe`, if any. Nothing is parsed.

    Downloads have checksums of their own, so only a user's files and bundles can have changed.
    """
    if not recorded:
        return None
    if data.bundle:
        digests = {name: f["sha256"] for name, f in read_header(data.bundle)["splits"].items()}
    else:
        digests = file_digests(data)
    for name, digest in digests.items():
        if name in recorded and recorded[name]["sha256"] != digest:
            return str(data.bundle or " or ".join(map(str, data.files[name])))
    return None


def _open_bundle(path: Path, data: DataSettings, seen: list[str]) -> Bundle:
    bundle = Bundle.load(path, data.tests)
    if data.unlabelled and UNLABELLED not in bundle.splits:
        raise SquadxlError(f"{path} was prepared without data.unlabelled. Prepare it again.")
    digests = file_digests(data)
    for name, paths in data.files.items():
        held = bundle.splits[name].dataset if name in bundle.splits else None
        # A file that is not on this machine is known by its name.
        if held is None or (
            held.sha256 != digests[name] if name in digests else held.path.name != paths[0].name
        ):
            raise SquadxlError(
                f"data.{name.replace('/', '.')} is not what {path} was prepared from, and a bundle "
                "takes the place of all data files. Leave it out, or prepare the bundle again."
            )
    dev = bundle.splits["dev"].dataset
    if dev.path.name.startswith("holdout-") and in_sketches(contexts_of(dev.examples), seen):
        raise SquadxlError(
            f"init_from or a teacher was trained on text that {path} holds out as dev. "
            "Prepare it again with the same init_from and objective."
        )
    log.info(f"Data from {path}: {', '.join(bundle.splits)}")
    return bundle


def _vectors(
    wanted: VectorSettings,
    data: DataSettings,
    base: CheckpointMetadata | None,
    bundle: Bundle | None,
) -> WordVectors:
    """With every place where they may be found later."""
    earlier = [] if base is None else base.vectors.places
    if base is not None:
        used = base.vectors
        if bundle is not None and used.matches(bundle.vectors):
            vectors = bundle.vectors
        else:
            vectors = recover_vectors(used, "init_from", wanted.path, "vectors.path=PATH")
    elif bundle is not None and (wanted.kind != "random" or wanted.path or not bundle.vectors.rows):
        _require_same_vectors(wanted.path, data, bundle.vectors)
        vectors = bundle.vectors if bundle.vectors.rows else WordVectors.random(wanted.width)
    else:
        vectors = find_vectors(wanted.kind, wanted.path, wanted.width, data.dir, data.cache_dir)
    if vectors.places:
        vectors.places = (*vectors.places, *map(Path, earlier), *filter(None, [wanted.path]))
    return vectors


def _require_same_vectors(path: Path | None, data: DataSettings, bundled: WordVectors) -> None:
    if bundled.is_rounded:
        raise SquadxlError(f"{data.bundle} holds a compact export's vectors. Give it as init_from.")
    if path is None or path.absolute() in bundled.places:
        return
    if path.exists():
        same = read_vectors(path, data.cache_dir).fingerprints.whole == bundled.fingerprints.whole
    else:
        same = any(path.name in place.parts for place in bundled.places)
    if not same:
        raise SquadxlError(
            f"{data.bundle} holds other word vectors than vectors.path={path}. "
            "Leave that out, or prepare a bundle with it."
        )


def _check_language(
    data: DataSettings, datasets: dict[str, Dataset], of_vectors: str | None, english_rules: bool
) -> None:
    """Refuse text that the run's tokens, word vectors or augmentation are not made for."""
    if data.given_language is None:
        for dataset in datasets.values():
            remedy = "Set data.language=zh, ja, ko, th or xx; or en, to read it as English."
            refuse_unspaced(contexts_of(dataset.examples), f"It is in {dataset.path}. {remedy}")
        train = datasets["train"]
        if (of_vectors == ENGLISH or english_rules) and not looks_english(
            contexts_of(train.examples)
        ):
            raise SquadxlError(
                f"{train.path} does not look like English, which the run's "
                f"{'augmentation is' if english_rules else 'word vectors are'} made for. "
                "Name its language, as in data.language=de; data.language=en reads it as it is."
            )
    language = data.language
    if of_vectors not in (None, language, ANY_LANGUAGE) and language != ANY_LANGUAGE:
        raise SquadxlError(
            f"The word vectors are for the language {of_vectors}, and data.language is {language}. "
            "Give that language's as vectors.path, or vectors=random. To use these all the same, "
            f"add +vectors.language={language}."
        )


def _language_of(
    vectors: VectorSettings, data: DataSettings, base: CheckpointMetadata | None
) -> str | None:
    if vectors.language is not None:
        return vectors.language
    if base is not None:
        used = base.vectors
        # Random vectors have no centre, and suit any language.
        is_random = not any(used.center) if used.center else not used.places
        return None if is_random else base.architecture.language
    if data.bundle is not None:  # they were checked when it was prepared
        return None
    return vectors_language(vectors.kind, vectors.path)
