"""A pretrained encoder, such as BERT or RoBERTa, as a reader.

strings -> word pieces, in windows -> encoder -> each piece's logits -> each token's
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from squadxl.batch import NULL_SLOT, Batch, SpanLogits, Spelled, send
from squadxl.data.batching.pieces import PADDING, QUESTION, SPECIAL, PieceTokenizer, Rows
from squadxl.data.batching.segment_plans import ROW_MULTIPLE
from squadxl.errors import SquadxlError
from squadxl.layers import PieceEmbedding
from squadxl.models.hugging_face import EncoderFiles, build_network
from squadxl.ops.encoder_dropout import CheapDropout
from squadxl.ops.linear import KernelLinear
from squadxl.ranges import Rate, Size, checked

_NEVER = -30.0  # a logit that no choice falls on, and that keeps the loss finite
_INSIDE_A_PIECE = math.log(100)  # the price of an answer's edge that cuts a piece
_CHUNK_PIECES = {"cpu": 1024, "cuda": 65536}


class Pretrained(nn.Module):
    """A Hugging Face encoder with a linear head, from a `Batch` to `SpanLogits`.

    A token's logit is the highest of its pieces', as odds against its window's [CLS].

    Args:
        embedding: A `PieceEmbedding`, which applies the embedding dropout.
        encoder: Its config and tokenizer. The weights are random until they are loaded.
        window: The most pieces that are read at once, with the question.
        dropout: Every rate inside the encoder.
        checkpointing: Recompute each layer's activations in the backward pass.
        abstains: False for weights that never learned to: their [CLS] means nothing.
    """

    reads_any_length = True

    @checked
    def __init__(
        self,
        *,
        embedding: PieceEmbedding,
        encoder: EncoderFiles,
        window: Annotated[Size, Field(ge=16)],
        dropout: Rate,
        checkpointing: bool,
        abstains: bool = True,
    ) -> None:
        super().__init__()
        if window > encoder.max_pieces:
            raise SquadxlError(
                f"{encoder.name} reads at most {encoder.max_pieces} pieces at once. "
                f"Give model.window={encoder.max_pieces}, or less."
            )
        self.embed, self.window, self.abstains = embedding, window, abstains
        self.network: Any = build_network(encoder, dropout)
        for layer in self.network.modules():
            if type(layer) is nn.Linear:
                layer.__class__ = KernelLinear
        self.tokenizer, self.token_types = PieceTokenizer(encoder.tokenizer), encoder.token_types
        if checkpointing:
            if not self.network.supports_gradient_checkpointing:
                raise SquadxlError(f"{encoder.name} has no checkpointing. Leave that out.")
            self.network.activation_checkpointing_enable(
                {"use_reentrant": False, "context_fn": _checkpoint_contexts}
            )

    @property
    def fitting_lr(self) -> float:
        """For `optim.lr=auto`: 1.5e-4 at width 384, and 3.75e-5 at 768."""
        return 1.5e-4 * (384 / self.network.config.hidden_size) ** 2

    def forward(self, batch: Batch) -> SpanLogits:
        ids = batch.context.ids
        return self.read(batch.question.strings, batch.context.strings, ids.shape[1], ids.device)

    def read(
        self,
        questions: Sequence[Spelled],
        contexts: Sequence[Spelled],
        tokens: int,
        device: torch.device,
    ) -> SpanLogits:
        """The logits of the null and of each context's tokens, padded to `tokens`."""
        rows, links = self.tokenizer.windows(questions, contexts, self.window)
        logits, columns = self._encode(rows, device), rows.ids.shape[1]
        if self.abstains:
            logits = logits - logits[:, :, :1]

        place, slot = links.row * columns + links.column, links.example * (1 + tokens) + links.token
        arrays = np.stack([place, 1 + slot, links.starts_earlier, links.ends_later])
        sent = send(torch.from_numpy(arrays), device)
        scores = logits.flatten(1)[:, sent[0]] - _INSIDE_A_PIECE * sent[2:]
        slots = logits.new_full((2, len(contexts), 1 + tokens), _NEVER)  # a token may have no piece
        if self.abstains:
            slots[:, :, NULL_SLOT] = 0
        pooled = slots.flatten(1).scatter_reduce(
            1, sent[1].expand(2, -1), scores, "amax", include_self=False
        )
        return SpanLogits(*pooled.view_as(slots))

    def _encode(self, rows: Rows, device: torch.device) -> Tensor:
        """[2, rows, columns]: the logits of the start and of the end.

        Rows of like length are read together, in chunks that fit a CPU's cache and have little
        padding.
        """
        count, columns = rows.ids.shape
        lengths = (rows.kinds != PADDING).sum(1)
        order = lengths.argsort(kind="stable")
        renumbered = np.unique(rows.ids, return_inverse=True)[1].reshape(count, columns)
        arrays = torch.from_numpy(np.stack([*rows, renumbered])[:, order])
        ids, token_types, kinds, word_ids = send(arrays, device)
        inputs = {"attention_mask": (kinds != PADDING).long()}
        if self.token_types:
            inputs["token_type_ids"] = token_types

        def embed(at: tuple[slice, ...]) -> Tensor:
            vectors = self.network.get_input_embeddings()(ids[at])
            return self.embed(vectors, word_ids[at], kinds[at] == QUESTION, kinds[at] == SPECIAL)

        # Training needs one dropout mask for the batch. Answering holds one chunk's vectors.
        embedded = embed(np.s_[:, :]).__getitem__ if self.training else embed
        step = max(_CHUNK_PIECES.get(device.type, _CHUNK_PIECES["cpu"]) // columns, 1)
        widths = lengths[order] + -lengths[order] % ROW_MULTIPLE  # bf16 compiles for each shape
        chunks = []
        for first in range(0, count, step):
            chunk = np.s_[first : first + step, : widths[first : first + step].max()]
            given = {name: each[chunk] for name, each in inputs.items()}
            with CheapDropout() if self.training and device.type == "cpu" else nullcontext():
                output = self.network(inputs_embeds=embedded(chunk), **given)
            logits = torch.stack([output.start_logits, output.end_logits]).float()
            chunks.append(nn.functional.pad(logits, (0, columns - logits.shape[2])))
        return torch.cat(chunks, 1)[:, send(torch.from_numpy(order.argsort()), device)]


def _checkpoint_contexts() -> tuple[object, object]:
    """The backward pass must draw its masks as the forward pass did."""
    return nullcontext(), CheapDropout()
