"""What a run trains on: its share of the data, its vocabulary, vectors and first weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from squadxl.augment.document import WrongContext
from squadxl.augment.english import WRITTEN_WORDS
from squadxl.augment.pipeline import Stage
from squadxl.data.batching.order import share_of_paragraphs
from squadxl.data.corpus import NO_LABEL
from squadxl.data.examples import Problem, contexts_of
from squadxl.data.lengths import fitting_answer_limit, warn_of_long_answers
from squadxl.data.settings import UNLABELLED, DataSettings, VectorSettings
from squadxl.data.splits import Split
from squadxl.data.text.duplicates import sketch
from squadxl.data.text.languages import find_unspaced
from squadxl.data.text.vocabulary import Vocabulary, token_counts
from squadxl.data.vectors.coverage import report_coverage
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError, log
from squadxl.runs.bundle import Bundle
from squadxl.runs.checkpoint import NO_VECTORS, Checkpoint, CheckpointMetadata, VectorsUsed
from squadxl.runs.model_config import ModelConfig
from squadxl.training.gathering import gather
from squadxl.training.leaks import find_shared, text_seen, warn_of_seen_text
from squadxl.training.settings import Settings
from squadxl.training.start import architecture_of, open_base

_FEW_UNANSWERABLE = 0.02  # as a share of the training questions
_NO_VECTORS = VectorSettings(kind="random", path=None, width=NO_VECTORS.width)


@dataclass(frozen=True)
class Inputs:
    splits: dict[str, Split]  # "train", "dev", and perhaps "test" and "tests/NAME"
    trained_on: np.ndarray  # indices into train
    vocabulary: Vocabulary
    vectors: WordVectors
    vectors_used: VectorsUsed  # by the model, or by a pretrained model's augmentation
    metadata: CheckpointMetadata
    start: Checkpoint | None
    coverage: float  # the share of training tokens with a vector
    counts: dict[str, dict[str, int]]  # by split: its long answers, and questions that train has
    augmentations: list[Stage]
    unlabelled: Split | None = None
    bundled_words: set[str] | None = None  # set where only these words can be looked up

    def describe(self) -> dict[str, Any]:
        files = {
            name: {
                "path": str(dataset.path.absolute()),
                "sha256": dataset.sha256,
                "questions": len(dataset.examples),
                **self.counts[name],
            }
            for name, (dataset, _, _) in self.splits.items()
        }
        if self.unlabelled is not None:
            text = self.unlabelled.dataset
            files[UNLABELLED] = {
                "path": str(text.path.absolute()),
                "sha256": text.sha256,
                "paragraphs": len(text.examples),
            }
        vectors = self.vectors_used.model_dump(exclude={"center"})
        encoder = self.metadata.architecture.encoder
        return {
            "data": files,
            "trained_on": len(self.trained_on),
            "max_answer_tokens": self.metadata.architecture.max_answer_tokens,
            "vectors": {**vectors, "coverage": self.coverage},
            "init_from": self.start and self.start.weights_digest,
            "encoder": encoder and {"name": encoder.name, "revision": encoder.revision},
        }

    def has_vectors(self, recorded: dict[str, Any]) -> bool:
        """Whether these are the "vectors" of an earlier `describe`."""
        return VectorsUsed.model_validate(recorded).matches(self.vectors)


def prepare(settings: Settings, last: Path | None = None) -> Inputs:
    """`last` is where the run's last checkpoint would be."""
    architecture = architecture_of(settings, last)
    start = _open_start(settings, architecture)
    seen, base = text_seen(settings, start), _vectors_base(start)
    uses_vectors = not architecture.is_pretrained or any(
        stage.uses_vectors for stage in settings.build_augmentations()
    )
    bundle = _gather(settings, settings.vectors if uses_vectors else _NO_VECTORS, base, seen)
    splits, data = dict(bundle.splits), settings.data
    unlabelled = splits.pop(UNLABELLED, None)
    unlabelled = unlabelled if data.unlabelled else None  # a bundle's counts only if asked for
    train = splits["train"]
    scored, shared = find_shared(splits)
    overfit = data.overfit or settings.trainer.overfit_batches
    trained_on = _choose_examples(train, data, settings.seed, [] if overfit else scored)

    counts = token_counts(train.corpus, trained_on)
    words = train.corpus.words
    coverage = 0.0
    if uses_vectors:
        coverage = report_coverage(bundle.vectors, words, counts, replaceable=base is None)
    vectors, used = _center(bundle.vectors, words, counts, settings, base)
    # A base's weights are indexed by its ranks; a new word still gets its own vector.
    vocabulary = (
        Vocabulary(start.metadata.vocabulary)
        if start
        else Vocabulary.count(train.corpus, trained_on)
    )
    limit = _answer_limit(settings, train.corpus.labels[trained_on], start)
    stages = _augmentations(settings, train, trained_on)
    if architecture.is_pretrained and not _learns_to_abstain(
        settings, train, trained_on, stages, start
    ):
        # Its [CLS] would still outscore the tokens on half of the new questions.
        model = {"abstains": False} | architecture.model
        architecture = architecture.model_copy(update={"model": model})
    texts = contexts_of(train.dataset.examples[index] for index in trained_on)
    texts += contexts_of(unlabelled.dataset.examples) if unlabelled else []
    metadata = CheckpointMetadata(
        architecture=architecture.model_copy(update={"max_answer_tokens": limit}),
        vocabulary=vocabulary.words,
        vectors=VectorsUsed.of(NO_VECTORS) if architecture.is_pretrained else used,
        training_config={
            "optim": settings.optim.model_dump(mode="json"),
            "objective": settings.objective.model_dump(mode="json", by_alias=True),
        },
        training_text=list(dict.fromkeys([*seen, sketch(texts)])),
        read_unspaced=any(find_unspaced(contexts_of(s.dataset.examples)) for s in splits.values()),
    )
    warn_of_seen_text(splits, seen)
    by_split = {
        name: {"long_answers": warn_of_long_answers(split.dataset, split.corpus, limit)}
        | ({"shared_with_train": shared[name]} if name in shared else {})
        for name, split in splits.items()
    }
    partial = data.bundle and settings.augment and vectors.rows and bundle.coverage != "all"
    return Inputs(
        splits,
        trained_on,
        vocabulary,
        vectors,
        used,
        metadata,
        start,
        coverage,
        by_split,
        stages,
        unlabelled,
        bundle.words(WRITTEN_WORDS) if partial else None,
    )


def write_bundle(settings: Settings, path: Path, *, all_vectors: bool) -> Bundle:
    """What `prepare` reads. No seed or fraction has been applied to it."""
    start = _open_start(settings, architecture_of(settings)) if settings.init_from else None
    data = settings.data
    found = _gather(settings, settings.vectors, _vectors_base(start), text_seen(settings, start))
    if all_vectors and data.bundle and found.coverage != "all":
        raise SquadxlError(f"{data.bundle} lacks most vectors. Prepare from the files.")
    corpus = found.splits["train"].corpus
    counts = token_counts(corpus, np.arange(len(corpus)))
    report_coverage(found.vectors, corpus.words, counts, replaceable=_vectors_base(start) is None)
    pinned = {
        "data.source": data.source,
        "data.holdout": data.holdout,
        "data.columns": data.columns,
        "data.language": data.language,
        "vectors.kind": settings.vectors.kind,
    }
    bundle = Bundle(found.splits, found.vectors, pinned, "all" if all_vectors else found.coverage)
    bundle.save(path, WRITTEN_WORDS)
    return bundle


def _open_start(settings: Settings, architecture: ModelConfig) -> Checkpoint | None:
    start = open_base(settings)
    if start is not None:  # refuses weights that do not fit, before any slow work
        start.load_weights(architecture.build(start.metadata.vectors.width), settings.init_from)
    return start


def _vectors_base(start: Checkpoint | None) -> CheckpointMetadata | None:
    """The base whose word vectors the run must have. A pretrained one has none."""
    return None if start is None or start.metadata.architecture.is_pretrained else start.metadata


def _gather(
    settings: Settings, vectors: VectorSettings, base: CheckpointMetadata | None, seen: list[str]
) -> Bundle:
    english_rules = any(stage.english_only for stage in settings.build_augmentations())
    bundle = gather(settings.data, vectors, base, seen, english_rules)
    if bundle.coverage == "text" and settings.augment and bundle.vectors.rows:
        log.warning(
            f"{settings.data.bundle} lacks vectors that augmentation needs. Prepare it again."
        )
    return bundle


def _center(
    vectors: WordVectors,
    words: list[str],
    counts: np.ndarray,
    settings: Settings,
    base: CheckpointMetadata | None,
) -> tuple[WordVectors, VectorsUsed]:
    whole, sampled = vectors.fingerprints
    if base is not None:
        fingerprint, center = base.vectors.fingerprint, base.vectors.center
    elif settings.vectors.center == "train_tokens" and vectors.rows:
        fingerprint, center = whole, vectors.mean_of(words, counts).tolist()
    else:  # random vectors, or a stored run that has its own rule
        fingerprint, center = sampled, None
    vectors = vectors if center is None else vectors.centered_on(center)
    return vectors, VectorsUsed(
        width=vectors.width,
        fingerprint=fingerprint,
        checksum=whole,
        center=vectors.center.tolist(),
        places=list(dict.fromkeys(str(place.absolute()) for place in vectors.places)),
    )


def _augmentations(settings: Settings, train: Split, rows: np.ndarray) -> list[Stage]:
    """Fine-tuning on answerable questions alone would teach a model never to abstain."""
    stages, share = settings.build_augmentations(), settings.data.negatives
    unanswerable = np.mean(train.corpus.labels[rows, 0] == 0)
    if not (settings.init_from and share) or unanswerable >= _FEW_UNANSWERABLE:
        return stages
    if len({train.dataset.examples[row].context for row in rows}) > 1:
        log.info(
            f"The training questions are answerable, so {share:.0%} are put to another context, "
            "which keeps the model abstaining. data.negatives=0 switches that off."
        )
        return [Stage("wrong_context", WrongContext(), share), *stages]
    if train.corpus.context_lengths[rows[0]] < 2 * settings.data.max_context_tokens:
        raise SquadxlError(
            "All training questions have an answer in one context, so the model would learn never "
            "to abstain. Add unanswerable questions or another context, or give data.negatives=0."
        )
    return stages  # its windows without the answer serve


def _learns_to_abstain(
    settings: Settings, train: Split, rows: np.ndarray, stages: list[Stage], base: Checkpoint | None
) -> bool:
    """From its base, from unanswerable questions, or from windows without the answer."""
    is_long = train.corpus.context_lengths[rows] > settings.data.max_context_tokens
    return bool(
        (base and base.metadata.architecture.model.get("abstains", True))
        or (train.corpus.labels[rows, 0] == 0).any()
        or not all(stage.keeps_answerable for stage in stages)
        or is_long.mean() * settings.data.negatives >= _FEW_UNANSWERABLE
    )


def _answer_limit(settings: Settings, labels: np.ndarray, start: Checkpoint | None) -> int:
    if settings.max_answer_tokens != "auto":
        return settings.max_answer_tokens
    earlier = start.metadata.architecture.max_answer_tokens if start else 0
    return max(fitting_answer_limit(labels), earlier)


def _choose_examples(train: Split, data: DataSettings, seed: int, scored: list[int]) -> np.ndarray:
    """The share to train on, less what cannot or must not be learned, which joins the problems."""
    corpus = train.corpus
    first, last = corpus.labels.T
    is_scored = np.isin(np.arange(len(corpus)), scored)
    if is_scored.all():
        raise SquadxlError(
            f"Every question of {train.dataset.path} is in dev or a test set too. Give other "
            "questions there, or add data.overfit=true to score on what is trained on."
        )
    faults = {
        "dev or a test set has it too": is_scored,
        "its answer is not in the context": first == NO_LABEL,
        "its question is blank": corpus.questions.lengths == 0,
        "its answer is longer than data.max_context_tokens": last - first
        >= data.max_context_tokens,
    }
    chosen = share_of_paragraphs(corpus.paragraph, data.fraction, seed)
    if count := (chosen & is_scored).sum():
        log.info(f"{count:,} training questions are in dev or a test set too, and are left out.")
    for fault, has_it in faults.items():
        for index in np.flatnonzero(chosen & has_it):
            name = train.dataset.examples[index].id
            train.problems.append(
                Problem(name, f"question {index + 1}", "left out of training", fault)
            )
        chosen &= ~has_it
    if not chosen.any():
        raise SquadxlError(
            f"{train.dataset.path} has no question to train on. See why with squadxl check."
        )
    return np.flatnonzero(chosen)
