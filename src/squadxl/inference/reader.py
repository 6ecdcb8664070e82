"""Asking a trained model questions from Python."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path

from tqdm import tqdm

from squadxl.data.corpus import TokenizedContexts, tokenize
from squadxl.data.examples import Example, contexts_of
from squadxl.data.readers.limits import check_lengths
from squadxl.data.text.languages import find_language, refuse_unspaced
from squadxl.errors import SquadxlError, quote
from squadxl.inference.answers import PLAIN_THRESHOLD, Answer
from squadxl.inference.explanation import Explanation, explain
from squadxl.inference.loading import assemble, open_checkpoint, recover_all
from squadxl.inference.predictor import Predictor, TrainedModel
from squadxl.runs.checkpoint import Checkpoint
from squadxl.runs.export import write_export
from squadxl.runtime.hardware import choose_device

PathLike = str | os.PathLike[str]


class Reader:
    """A trained model, or an ensemble of them. Make one with `Reader.load`.

    Its methods raise `SquadxlError` for bad input, and may be called from several threads.

    Attributes:
        language: The code of the language that it reads, such as "en".

    Examples:
        >>> reader = Reader.load("runs/my-run")
        >>> reader.answer("Where does Ada live?", "Ada lives in Oslo.").text
        'Oslo'
    """

    def __init__(
        self,
        members: list[TrainedModel],
        checkpoints: list[Checkpoint],
        language: str | None = None,
    ) -> None:
        languages = sorted({member.architecture.language for member in members})
        if len(languages) > 1:
            raise SquadxlError(
                f"These models were trained with different languages ({', '.join(languages)}), "
                "so their tokens differ. Make an ensemble of models with one data.language."
            )
        self._members, self._checkpoints = members, checkpoints
        self.language = find_language(language or languages[0]).code
        self._reads_unspaced = (
            language is not None
            or find_language(self.language).by_character
            or all(each.metadata.read_unspaced for each in checkpoints)
        )
        self._searched: tuple[tuple[str, ...], TokenizedContexts] | None = None

    @classmethod
    def load(
        cls,
        path: PathLike,
        *more: PathLike,
        vectors: PathLike | None = None,
        trust: Collection[str] = (),
        device: str = "auto",
        max_answer_tokens: int | None = None,
        language: str | None = None,
    ) -> "Reader":
        """Open a trained model.

        Args:
            path: A run folder, a checkpoint, an export, or "hf:NAME" for a Hugging Face model.
            *more: Further ones, which make an ensemble.
            vectors: Where the word vectors are, if they have moved.
            trust: Classes from outside squadxl that may be imported, as in "my_package.MyModel".
            device: "auto" (CUDA where there is one), "cpu", "cuda" or "cuda:N".
            max_answer_tokens: The longest answer, in place of the run's.
            language: The code of the language to read, in place of the run's.
        """
        if not all(isinstance(each, str | os.PathLike) for each in (path, *more)):
            raise SquadxlError("Give each path as an argument of its own: Reader.load(*paths).")
        target = choose_device(device)
        trusted = [trust] if isinstance(trust, str) else trust
        if not isinstance(trusted, Collection):
            raise SquadxlError(f"trust is {quote(trust)}. Give a list of names of classes.")
        given = None if vectors is None else _path(vectors, "vectors")
        paths = list(map(Path, (path, *more)))
        opened = [open_checkpoint(each, trusted) for each in paths]
        checkpoints = [Checkpoint(each.metadata, each.weights) for each in opened]
        members = list(map(assemble, checkpoints, paths, recover_all(checkpoints, paths, given)))
        changes: dict[str, object] = {}
        if max_answer_tokens is not None:
            changes["max_answer_tokens"] = _count(max_answer_tokens, "max_answer_tokens")
        if language is not None:
            changes["language"] = language
        members = [
            replace(
                m, model=m.model.to(target), architecture=m.architecture.model_copy(update=changes)
            )
            for m in members
        ]
        return cls(members, checkpoints, language)

    @property
    def tuned_threshold(self) -> float:
        """The abstain threshold that gave the best F1 on the run's dev set."""
        tuned = self._checkpoints[0].metadata.tuned_threshold
        if len(self._members) > 1 or tuned is None:
            raise SquadxlError(
                "There is no tuned threshold for an ensemble, an hf: model, or a checkpoint "
                "between validations. Give best_f1_thresh from squadxl evaluate on dev as the "
                "threshold."
            )
        return tuned

    def answer(
        self, question: str, context: str, *, n_best: int = 1, threshold: float = PLAIN_THRESHOLD
    ) -> Answer:
        """Find the span of the context that answers the question, or abstain.

        Args:
            question: The question's text.
            context: The passage. A long one is read in windows where the model needs them.
            n_best: How many spans `Answer.n_best` holds at most.
            threshold: It abstains where `no_answer_probability` is over this; 1 always answers.
        """
        return self.answer_batch([question], [context], n_best=n_best, threshold=threshold)[0]

    def answer_batch(
        self,
        questions: Sequence[str],
        contexts: Sequence[str],
        *,
        n_best: int = 1,
        threshold: float = PLAIN_THRESHOLD,
        progress: bool = False,
    ) -> list[Answer]:
        """Answer many questions, faster than one by one. The answers are in the order asked.

        Args:
            questions: The questions' texts.
            contexts: One for each question.
            n_best: As for `answer`.
            threshold: As for `answer`.
            progress: Whether to show a progress bar on stderr.
        """
        examples = _examples(questions, contexts)
        n_best, threshold = _count(n_best, "n_best"), check_threshold(threshold)
        if not examples:
            return []
        predictor = make_predictor(self, examples)
        predictions = predictor.predict(n_best=n_best, threshold=threshold, progress=progress)
        return [predictions[index].answer for index in range(len(examples))]

    def search(
        self,
        question: str,
        documents: Mapping[str, str],
        *,
        n_best: int = 1,
        threshold: float = PLAIN_THRESHOLD,
        progress: bool = False,
    ) -> Answer:
        """Find the best answer in any of the documents, or abstain on all of them.

        Every document is read, and each span is ranked by its odds against its own document's
        null. The latest documents' tokens are kept for the next question.

        Args:
            question: The question's text.
            documents: Texts by name. Of equal texts, only the first is read.
            n_best: As for `answer`, over all documents.
            threshold: As for `answer`.
            progress: Whether to show progress bars on stderr.
        """
        n_best, threshold = _count(n_best, "n_best"), check_threshold(threshold)
        names = self._names_by_text(documents)
        texts = tuple(names)
        examples = _examples([question] * len(texts), texts)
        searched = self._searched  # read once, since another thread may replace it
        if searched is None or searched[0] != texts:
            shown = tqdm(texts, "Tokenising", unit="document", leave=False, disable=not progress)
            searched = self._searched = texts, TokenizedContexts(shown, self.language)
        predictor = Predictor(self._members, examples, searched[1].with_question(question))
        return predictor.search(list(names.values()), n_best, threshold, progress)

    def explain(
        self, question: str, context: str, *, threshold: float = PLAIN_THRESHOLD
    ) -> Explanation:
        """The answer, each token's probabilities and each layer's attention.

        Args:
            question: The question's text.
            context: The passage. Of a long one, only the part round the answer has maps.
            threshold: As for `answer`.
        """
        predictor = make_predictor(self, _examples([question], [context]))
        return explain(predictor, check_threshold(threshold))

    def export(self, folder: PathLike, *, compact: bool = False) -> None:
        """Write a new folder that `load` opens on any machine, with nothing else at hand.

        Args:
            folder: Where to write it.
            compact: Whether to round the word vectors, for a much smaller folder.
        """
        if len(self._members) > 1:
            raise SquadxlError("Export the members of an ensemble one by one.")
        write_export(
            self._checkpoints[0],
            self._members[0].vectors,
            _path(folder, "The folder"),
            compact=compact,
        )

    def _names_by_text(self, documents: Mapping[str, str]) -> dict[str, str]:
        """Checks the documents, so that a refusal can name the one at fault."""
        if not isinstance(documents, Mapping) or not documents:
            raise SquadxlError(
                f"documents is {quote(documents)}. Give a mapping of one or more names to texts."
            )
        names: dict[str, str] = {}
        for name, text in documents.items():
            if not (isinstance(name, str) and isinstance(text, str)):
                raise SquadxlError(f"Names and texts must be str: {quote((name, text))}.")
            try:
                check_lengths("", text)
                self._check_script([text])
            except SquadxlError as error:
                raise SquadxlError(f"{name}: {error}") from None
            names.setdefault(text, name)
        return names

    def _check_script(self, contexts: Iterable[str]) -> None:
        if not self._reads_unspaced:
            refuse_unspaced(
                contexts,
                f"This model has data.language={self.language}: train one with zh, ja, ko, th or "
                "xx. To use it anyway, give --language (language= in Python).",
            )


def make_predictor(reader: Reader, examples: Sequence[Example]) -> Predictor:
    reader._check_script(contexts_of(examples))
    return Predictor(reader._members, examples, tokenize(examples, reader.language))


def check_threshold(threshold: float) -> float:
    if not isinstance(threshold, Real) or not -1 <= threshold <= 1:
        raise SquadxlError(
            f"The threshold is {quote(threshold)}. Give a number from 0 to 1, "
            "such as Reader.tuned_threshold."
        )
    return threshold


def _examples(questions: Sequence[str], contexts: Sequence[str]) -> list[Example]:
    try:
        paired = len(questions) == len(contexts)
    except TypeError:  # None, or a generator
        paired = False
    if not paired or isinstance(questions, str) or isinstance(contexts, str):
        raise SquadxlError(
            "Give a list of questions, and a list with a context for each, "
            f"not {quote(questions)} and {quote(contexts)}."
        )
    examples = [Example("", *pair) for pair in zip(questions, contexts, strict=True)]
    for example in examples:
        if not (isinstance(example.question, str) and isinstance(example.context, str)):
            raise SquadxlError(f"Questions and contexts must be str: {quote(example[1:3])}.")
        check_lengths(example.question, example.context)
    return examples


def _count(value: int, name: str) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise SquadxlError(f"{name} is {quote(value)}. Give a whole number, 1 or more.")
    return int(value)


def _path(value: PathLike, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise SquadxlError(f"{name} is {quote(value)}. Give a path.")
    return Path(value)
