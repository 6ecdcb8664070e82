"""Training objectives. Each is an `nn.Module` called as `objective(model, batch, labels)`.

It returns one loss for each example, or a dict with those under "loss" and terms to log beside
them. The trainer weighs and averages the examples, so that the device count changes nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from squadxl.batch import NULL_SLOT, Batch, SpanLogits, send
from squadxl.data.text.vocabulary import rarity
from squadxl.errors import SquadxlError
from squadxl.inference.loading import assemble, open_checkpoint, recover_vectors
from squadxl.inference.predictor import TrainedModel
from squadxl.layers import Embedded
from squadxl.layers.embedding import TokenEmbedding
from squadxl.ranges import Chance, NonNegative, Positive, Rate, UserPath, checked
from squadxl.scoring.spans import log_probabilities, span_nll

if TYPE_CHECKING:
    from squadxl.training.inputs import Inputs

__all__ = [
    "FGM",
    "Distillation",
    "LabelSmoothing",
    "Labels",
    "RDrop",
    "SpanLoss",
    "log_probabilities",
    "span_nll",
]

SYNTHETIC = -1
_CERTAIN = 1e4  # a logit that wins at any usual temperature
Terms = dict[str, Tensor]
Losses = Float[Tensor, " batch"]


class Labels(NamedTuple):
    """The gold spans of a batch, and where its examples came from.

    Attributes:
        start: [batch]. Slot 0 is no answer, and slot n is context token n - 1.
        end: The same, for the answer's last token.
        examples: [batch], on the CPU: each question's index in the training data, or -1.
        offsets: [batch], on the CPU: the tokens that were cut from the start of a long context.
        words: The spelling of each row of `batch.words`.
    """

    start: Int[Tensor, " batch"]
    end: Int[Tensor, " batch"]
    examples: Int[Tensor, " batch"]
    offsets: Int[Tensor, " batch"]
    words: Sequence[str] = ()

    @property
    def answerable(self) -> Bool[Tensor, " batch"]:
        """True where the example has an answer."""
        return self.start != NULL_SLOT

    @property
    def synthetic(self) -> Bool[Tensor, " batch"]:
        """Made or changed by an augmentation. Like `examples`, it is on the CPU."""
        return self.examples == SYNTHETIC


class SpanLoss(nn.Module):
    """The default objective: start NLL plus end NLL, of shape [batch]."""

    def forward(self, model: nn.Module, batch: Batch, labels: Labels) -> Terms:
        nll = span_nll(log_probabilities(model(batch), batch.context.mask), labels)
        return {"loss": nll, "NLL": nll}


class LabelSmoothing(nn.Module):
    """The span NLL against smoothed labels.

    Args:
        smoothing: The share of each label's mass spread evenly over the null and the real tokens.
    """

    @checked
    def __init__(self, *, smoothing: Rate) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, model: nn.Module, batch: Batch, labels: Labels) -> Terms:
        log_probs = log_probabilities(model(batch), batch.context.mask)
        nll, slots = span_nll(log_probs, labels), batch.context.mask.sum(1) + 1
        uniform = -_without_padding(log_probs, batch).sum((0, 2)) / slots
        return {"loss": torch.lerp(nll, uniform, self.smoothing), "NLL": nll}


class RDrop(nn.Module):
    """R-Drop (Liang et al. 2021): two passes with their own dropout masks are made to agree.

    The loss is (NLL1 + NLL2) / 2 + weight * (KL(p1, p2) + KL(p2, p1)) / 2.

    Args:
        weight: The weight of the KL term.
        start: The share of the run before it begins. Until then there is one pass.
    """

    @checked
    def __init__(self, *, weight: NonNegative, start: Rate = 0.0) -> None:
        super().__init__()
        self.weight, self.start = weight, start

    def forward(self, model: nn.Module, batch: Batch, labels: Labels, progress: float) -> Terms:
        first = log_probabilities(model(batch), batch.context.mask)
        nll = span_nll(first, labels)
        if progress < self.start:
            return {"loss": nll, "NLL": nll}
        second = log_probabilities(model(batch), batch.context.mask)
        nll = (nll + span_nll(second, labels)) / 2
        divergence = (_kl(first, second, batch) + _kl(second, first, batch)) / 2
        return {"loss": nll + self.weight * divergence, "NLL": nll, "KL": divergence}


class FGM(nn.Module):
    """The fast gradient method (Miyato et al. 2017), on the embedding's output.

    A second pass reads the token vectors moved along the loss's gradient. The loss is the mean of
    the two passes' NLL.

    Args:
        epsilon: The L2 norm of an example's perturbation, over all its tokens. For a pretrained
            model it is that of each window.
        start: The share of the run before it begins. Until then there is one pass.
    """

    @checked
    def __init__(self, *, epsilon: Positive, start: Rate = 0.0) -> None:
        super().__init__()
        self.epsilon, self.start = epsilon, start

    def forward(self, model: nn.Module, batch: Batch, labels: Labels, progress: float) -> Terms:
        if progress < self.start:
            return SpanLoss()(model, batch, labels)
        shift = _Shift()
        with _embedding(model).register_forward_hook(shift):
            nll = SpanLoss()(model, batch, labels)["NLL"]
            (gradient,) = torch.autograd.grad(nll.sum(), shift.offset, retain_graph=True)
            # Under fp16 this gradient can overflow as no loss scale applies to it.
            direction = F.normalize(gradient.nan_to_num(0, 0, 0), dim=(1, 2))  # type: ignore[arg-type]
            shift.offset = self.epsilon * direction
            adversarial = SpanLoss()(model, batch, labels)["NLL"]
        return {"loss": (nll + adversarial) / 2, "NLL": nll, "adversarial_NLL": adversarial}


class Distillation(nn.Module):
    """Learns from other runs too: the mean of their probabilities, at a temperature.

    The loss is (1 - weight) NLL + weight temperature² KL(teachers, model). A teacher reads the
    same tokens with its own vocabulary and word vectors, and is stored in no checkpoint.

    Args:
        teachers: Paths of runs, checkpoints or exports, or hf:NAME.
        weight: The teachers' share of the loss, from 0 to 1.
        temperature: Divides the log-probabilities of the teachers and the model.
        trust: Classes from outside squadxl that the teachers may be built from.
    """

    @checked
    def __init__(
        self,
        *,
        teachers: Annotated[list[UserPath], Field(min_length=1)],
        weight: Chance,
        temperature: Positive,
        trust: list[str] | None = None,
    ) -> None:
        super().__init__()
        self.weight, self.temperature = weight, temperature
        self._stored = [(path, open_checkpoint(path, trust or ())) for path in teachers]
        self._teachers: list[TrainedModel] = []

    @property
    def teacher_digests(self) -> list[str]:
        return [checkpoint.weights_digest for _, checkpoint in self._stored]

    def setup(self, inputs: "Inputs") -> None:
        own = inputs.metadata.architecture
        self._teachers = []
        for path, checkpoint in self._stored:
            used, theirs = checkpoint.metadata.vectors, checkpoint.metadata.architecture
            if theirs.language != own.language and not theirs.is_pretrained:
                raise SquadxlError(f"The teacher {path} reads another data.language. Leave it out.")
            # Without a centre of its own it needs that of the file, not the student's.
            same = used.center is not None and used.matches(inputs.vectors)
            vectors = inputs.vectors if same else recover_vectors(used, path, None)
            teacher = assemble(checkpoint, path, vectors)
            if teacher.window < own.max_context_tokens:
                raise SquadxlError(
                    f"The teacher {path} reads {teacher.window} tokens at most. "
                    "Give that as data.max_context_tokens."
                )
            self._teachers.append(teacher)

    def forward(self, model: nn.Module, batch: Batch, labels: Labels) -> Terms:
        logits, mask = model(batch), batch.context.mask
        log_probs = log_probabilities(logits, mask)
        nll = span_nll(log_probs, labels)
        divergence = _kl(self._targets(batch, labels), self._soften(log_probs), batch)
        loss = torch.lerp(nll, self.temperature**2 * divergence, self.weight)
        return {"loss": loss, "NLL": nll, "KL": divergence}

    @torch.no_grad()
    def _targets(self, batch: Batch, labels: Labels) -> SpanLogits:
        mask, words, member_log_probs = batch.context.mask, list(labels.words), []
        device = mask.device
        for teacher in self._teachers:
            ranks = teacher.vocabulary.ranks(words)
            own = {
                "vectors": teacher.vectors.look_up(words),
                "rank": ranks,
                "rarity": rarity(ranks),
            }
            sent = {name: send(torch.from_numpy(column), device) for name, column in own.items()}
            logits = teacher.model.to(device)(replace(batch, words=replace(batch.words, **sent)))
            if not teacher.can_abstain:
                logits = _abstaining_as_labelled(logits, labels)
            member_log_probs.append(torch.stack(self._soften(log_probabilities(logits, mask))))
        return SpanLogits(*torch.stack(member_log_probs).logsumexp(0) - np.log(len(self._teachers)))

    def _soften(self, log_probs: SpanLogits) -> SpanLogits:
        return SpanLogits(*((side / self.temperature).log_softmax(1) for side in log_probs))


def _abstaining_as_labelled(logits: SpanLogits, labels: Labels) -> SpanLogits:
    """A teacher that never abstains would teach the model to answer unanswerable questions."""
    both = torch.stack(logits)
    both[:, :, NULL_SLOT] = torch.where(labels.answerable, -_CERTAIN, _CERTAIN)
    return SpanLogits(*both)


def _without_padding(log_probs: SpanLogits, batch: Batch) -> Float[Tensor, "2 batch slots"]:
    """Zero in place of minus infinity, which would make NaN of a product or a difference."""
    return torch.stack(log_probs).masked_fill(F.pad(~batch.context.mask, (1, 0)), 0)


def _kl(target: SpanLogits, log_probs: SpanLogits, batch: Batch) -> Losses:
    """KL(target, log_probs) of the start plus that of the end."""
    p, q = _without_padding(target, batch), _without_padding(log_probs, batch)
    return (p.exp() * (p - q)).sum((0, 2))


def _embedding(model: nn.Module) -> TokenEmbedding:
    found = next((each for each in model.modules() if isinstance(each, TokenEmbedding)), None)
    if found is None:
        raise SquadxlError("objective=fgm needs a model that holds a squadxl.layers.Embedding.")
    return found


class _Shift:
    """A hook that adds `offset` to an embedding's output. It begins as zeros with a gradient."""

    offset: Tensor

    def __call__(self, module: nn.Module, arguments: object, embedded: Embedded | Tensor) -> object:
        if isinstance(embedded, Tensor):  # word pieces
            return embedded + self._offset(embedded.shape, embedded.device)
        mask = torch.cat([embedded.context_mask[:, 1:], embedded.question_mask], 1)[:, :, None]
        offset = self._offset((*mask.shape[:2], embedded.context.shape[2]), mask.device) * mask
        context, question = offset.to(embedded.context.dtype).tensor_split(
            [embedded.context.shape[1] - 1], 1
        )
        return embedded._replace(
            context=embedded.context + F.pad(context, (0, 0, 1, 0)),
            question=embedded.question + question,
        )

    def _offset(self, shape: Sequence[int], device: torch.device) -> Tensor:
        if not hasattr(self, "offset"):
            self.offset = torch.zeros(shape, device=device, requires_grad=True)
        return self.offset
