"""Refusing text that the run's tokens, word vectors or augmentation are not made for."""

from squadxl.data.examples import Dataset, contexts_of
from squadxl.data.text.languages import ANY_LANGUAGE, ENGLISH, looks_english, refuse_unspaced
from squadxl.data.vectors.sources import vectors_language
from squadxl.errors import SquadxlError
from squadxl.runs.checkpoint import Checkpoint
from squadxl.training.settings import Settings


def check_language(
    settings: Settings, datasets: dict[str, Dataset], start: Checkpoint | None
) -> None:
    language, of_vectors = settings.data.given_language, _language_of_vectors(settings, start)
    if language is None:
        for dataset in datasets.values():
            remedy = "Set data.language=zh, ja, ko, th or xx; or en, to read it as English."
            refuse_unspaced(contexts_of(dataset.examples), f"It is in {dataset.path}. {remedy}")
        english_rules = any(stage.english_only for stage in settings.build_augmentations())
        train = datasets["train"]
        if (of_vectors == ENGLISH or english_rules) and not looks_english(
            contexts_of(train.examples)
        ):
            raise SquadxlError(
                f"{train.path} does not look like English, which the run's "
                f"{'augmentation is' if english_rules else 'word vectors are'} made for. "
                "Name its language, as in data.language=de; data.language=en reads it as it is."
            )
    language = settings.data.language
    if of_vectors not in (None, language, ANY_LANGUAGE) and language != ANY_LANGUAGE:
        raise SquadxlError(
            f"The word vectors are for the language {of_vectors}, and data.language is {language}. "
            "Give that language's as vectors.path, or vectors=random. To use these all the same, "
            f"add +vectors.language={language}."
        )


def _language_of_vectors(settings: Settings, start: Checkpoint | None) -> str | None:
    vectors = settings.vectors
    if vectors.language is not None:
        return vectors.language
    if start is not None:
        used = start.metadata.vectors
        # Random vectors have no centre, and suit any language.
        is_random = not any(used.center) if used.center else not used.places
        return None if is_random else start.metadata.architecture.language
    if settings.data.bundle is not None:  # they were checked when it was prepared
        return None
    return vectors_language(vectors.kind, vectors.path)
