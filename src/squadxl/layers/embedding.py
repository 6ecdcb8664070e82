"""From a batch to token vectors: the one place where embedding dropout acts."""

from typing import Annotated, Any, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.batch import SHAPES, Batch, Words
from squadxl.data.text import vocabulary
from squadxl.layers.dropout import optional_arguments
from squadxl.layers.matching import CONTEXT_FEATURES, QUESTION_FEATURES, SIMILAR, find_matches
from squadxl.ranges import Count, Rate, Size, checked

_BYTE_WIDTH, _BYTE_WINDOW = 32, 5


class Embedded(NamedTuple):
    """What `Embedding` returns. Vectors are zero at padding, and masks are True at real tokens.

    Attributes:
        context: [batch, 1 + context tokens, width]: the null slot, and then the tokens.
        context_mask: [batch, 1 + context tokens].
        question: [batch, question tokens, width].
        question_mask: [batch, question tokens].
        matches: [batch, 1 + context tokens, question tokens]: 0 for no match, 1 for a similar
            vector and 2 for the same stem. All are 0 without match features.
    """

    context: Float[Tensor, "batch slots width"]
    context_mask: Bool[Tensor, "batch slots"]
    question: Float[Tensor, "batch question width"]
    question_mask: Bool[Tensor, "batch question"]
    matches: Int[Tensor, "batch slots question"]


class TokenEmbedding(nn.Module):
    """What the embeddings share: a `dropout`, which is handed what its kind asks for."""

    dropout: nn.Module
    progress: Tensor  # of the run, from 0 to 1

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "dropout":
            self.dropout_arguments = optional_arguments(value)
            if "progress" in self.dropout_arguments:
                # A tensor, so that a compiled graph reads it and is not made anew for each value.
                start = torch.zeros((), device=next(self.parameters(), torch.empty(0)).device)
                self.register_buffer("progress", start, persistent=False)

    def _drop(self, tokens: Tensor, ids: Tensor, in_question: Tensor | None) -> Tensor:
        extras = {}
        if "in_question" in self.dropout_arguments:
            extras["in_question"] = in_question
        if "progress" in self.dropout_arguments:
            extras["progress"] = self.progress
        return self.dropout(tokens, ids, **extras)


class PieceEmbedding(TokenEmbedding):
    """The embedding dropout of a pretrained encoder. It spares [CLS] and the other special pieces.

    Args:
        dropout: The embedding dropout, such as `DiscreteDropout(p=0.1)`.
    """

    def __init__(self, *, dropout: nn.Module) -> None:
        super().__init__()
        self.dropout = dropout

    def forward(
        self,
        vectors: Float[Tensor, "rows columns width"],
        word_ids: Int[Tensor, "rows columns"],
        in_question: Bool[Tensor, "rows columns"],
        is_special: Bool[Tensor, "rows columns"],
    ) -> Float[Tensor, "rows columns width"]:
        dropped = self._drop(vectors, word_ids, in_question)
        return dropped if dropped is vectors else vectors.where(is_special[:, :, None], dropped)


class Embedding(TokenEmbedding):
    """The sum of a word's projected vector and, if asked for, its spelling and match features.

    Called as `embedding(batch)`, it applies the embedding dropout and returns `Embedded`.

    Args:
        width: The width of the output.
        vector_width: The width of the frozen word vectors.
        dropout: The embedding dropout, such as `DiscreteDropout(p=0.1)`.
        characters: Add a max-pooled convolution over each word's bytes.
        match_features: Add features of how each token matches the other text.
        common_words: With match features, this many of the commonest words get a learned vector.
        tune_words: This many of the commonest words learn an offset to their frozen vector.
        similar: The cosine above which two words have match level 1.
    """

    @checked
    def __init__(
        self,
        *,
        width: Size,
        vector_width: Size,
        dropout: nn.Module,
        characters: bool,
        match_features: bool,
        common_words: Count = 0,
        tune_words: Annotated[Count, Field(le=vocabulary.SIZE)] = 0,
        similar: Rate = SIMILAR,
    ) -> None:
        super().__init__()
        self.width = width
        self.project = nn.Linear(vector_width, width, bias=False)
        self.spelling = _CharacterCNN(width) if characters else None
        self.features = _MatchFeatures(width, common_words, similar) if match_features else None
        self.dropout = dropout
        self.null = nn.Parameter(torch.randn(width) * 0.5)
        self.offsets: nn.Embedding | None = None
        if tune_words:
            # Zeros draw no random numbers, so the other weights start as they would without.
            zeros = torch.zeros(tune_words, vector_width)
            self.offsets = nn.Embedding.from_pretrained(zeros, freeze=False)

    def forward(self, batch: Batch) -> Embedded:
        ids = torch.cat([batch.context.ids, batch.question.ids], 1)
        mask = torch.cat([batch.context.mask, batch.question.mask], 1)
        sides = [batch.context.ids.shape[1], batch.question.ids.shape[1]]

        words = self._embed_words(batch.words)
        # In fp32, because a common word's gradient is a sum of hundreds of terms.
        tokens = F.embedding(ids, words.float()).to(words.dtype)
        if self.features is None:
            matches = ids.new_zeros(ids.shape[0], *sides)
        else:
            features, matches = self.features(batch)
            tokens = tokens + features
        in_question = None
        if "in_question" in self.dropout_arguments:
            in_question = (torch.arange(ids.shape[1], device=ids.device) >= sides[0]).expand_as(ids)
        tokens = self._drop(tokens, ids, in_question) * mask[:, :, None]

        # A dropped token must not give itself away through its matches.
        context_kept, question_kept = (tokens.detach().abs().amax(2) > 0).split(sides, 1)
        matches = matches * (context_kept[:, :, None] & question_kept[:, None, :])

        context, question = tokens.split(sides, 1)
        null = self.null.to(tokens.dtype).expand(ids.shape[0], 1, -1)
        return Embedded(
            context=torch.cat([null, context], 1),
            context_mask=F.pad(batch.context.mask, (1, 0), value=True),
            question=question,
            question_mask=batch.question.mask,
            matches=F.pad(matches, (0, 0, 1, 0)),
        )

    def _embed_words(self, words: Words) -> Float[Tensor, "words width"]:
        vectors = words.vectors
        if self.offsets is not None:
            tuned = self.offsets.num_embeddings
            offsets = self.offsets(words.rank.clamp(max=tuned - 1))
            vectors = vectors + offsets * (words.rank < tuned)[:, None]
        # Scaled to unit variance an element, which the projection's initialisation expects.
        embedded = self.project(vectors) * vectors.shape[1] ** 0.5
        if self.spelling is not None:
            embedded = embedded + self.spelling(words.characters)
        if self.features is not None:
            embedded = embedded + self.features.describe(words).to(embedded.dtype)
        return embedded


def set_progress(model: nn.Module, fraction: float) -> None:
    """Tell each embedding dropout that asks for it how much of the run is done, from 0 to 1."""
    for part in model.modules():
        if isinstance(part, TokenEmbedding) and "progress" in part.dropout_arguments:
            part.progress.fill_(min(max(fraction, 0), 1))


class _CharacterCNN(nn.Module):
    """A convolution over a word's UTF-8 bytes, max-pooled. Bytes need no vocabulary."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.bytes = nn.Embedding(256, _BYTE_WIDTH, padding_idx=0)
        self.filters = nn.Linear(_BYTE_WINDOW * _BYTE_WIDTH, width)
        self.project = nn.Linear(width, width, bias=False)

    def forward(self, characters: Int[Tensor, "words characters"]) -> Float[Tensor, "words width"]:
        windows = F.pad(characters, (_BYTE_WINDOW // 2,) * 2).unfold(1, _BYTE_WINDOW, 1)
        found = self.filters(self.bytes(windows).flatten(2)).relu()
        return self.project((found * (characters != 0)[:, :, None]).max(1).values)


class _MatchFeatures(nn.Module):
    def __init__(self, width: int, common_words: int, similar: float) -> None:
        super().__init__()
        self.similar = similar
        self.common = nn.Embedding(common_words + 1, width)  # the last row is for all the others
        self.shape = nn.Linear(len(SHAPES) + 1, width, bias=False)
        self.context = nn.Linear(CONTEXT_FEATURES, width)
        self.question = nn.Linear(QUESTION_FEATURES, width)
        nn.init.normal_(self.common.weight, std=0.1)
        # Large enough that these few features are not lost under the word vector at the start.
        for layer in (self.shape, self.context, self.question):
            nn.init.normal_(layer.weight, std=0.3)

    def describe(self, words: Words) -> Float[Tensor, "words width"]:
        common = self.common(words.rank.clamp(max=self.common.num_embeddings - 1))
        return common + self.shape(torch.cat([words.shape, words.rarity[:, None]], 1))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        found = find_matches(batch, self.similar)
        features = torch.cat([self.context(found.context), self.question(found.question)], 1)
        return features, found.levels
