"""Question answering with transformers alone, as its examples do it, to hold squadxl against."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from squadxl.data.examples import Example

WINDOW, OVERLAP, LONGEST_ANSWER = 384, 128, 30


class PlainReader:
    def __init__(self, name: str) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.network = transformers.AutoModelForQuestionAnswering.from_pretrained(name)

    @torch.no_grad()
    def answer(self, examples: Sequence[Example], abstains: bool, batch_size: int) -> list[str]:
        self.network.eval()
        answers = []
        for first in range(0, len(examples), batch_size):
            batch = examples[first : first + batch_size]
            inputs, owners, offsets = self._encode(batch)
            output = self.network(**inputs)
            best, null = [(-math.inf, "")] * len(batch), [math.inf] * len(batch)
            for row, owner in enumerate(owners):
                start, end = output.start_logits[row].float(), output.end_logits[row].float()
                null[owner] = min(null[owner], float(start[0] + end[0]))
                inside = torch.tensor([side == 1 for side in inputs.sequence_ids(row)])
                allowed = (inside[:, None] & inside).triu().tril(LONGEST_ANSWER - 1)
                score, place = (start[:, None] + end).where(allowed, -math.inf).flatten().max(0)
                a, b = divmod(int(place), len(end))
                text = batch[owner].context[offsets[row][a][0] : offsets[row][b][1]]
                best[owner] = max(best[owner], (float(score), text))
            pairs = zip(best, null, strict=True)
            answers += ["" if abstains and none > score else text for (score, text), none in pairs]
        return answers

    def fit(self, examples: Sequence[Example], epochs: int, batch_size: int, lr: float) -> None:
        """AdamW with warm-up and linear decay, on shuffled batches padded to their longest."""
        steps = epochs * math.ceil(len(examples) / batch_size)
        optimizer = torch.optim.AdamW(self.network.parameters(), lr, weight_decay=0.01, fused=True)
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
        self.network.train()
        for _ in range(epochs):
            for chosen in torch.randperm(len(examples)).split(batch_size):
                batch = [examples[index] for index in chosen]
                inputs, owners, _ = self._encode(batch)
                labels = [_label(inputs, row, batch[owner]) for row, owner in enumerate(owners)]
                start, end = torch.tensor(labels).T
                self.network(**inputs, start_positions=start, end_positions=end).loss.backward()
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
                torch.clear_autocast_cache()  # of the weights before this update

    def _encode(self, batch: Sequence[Example]) -> tuple[Any, list[int], list[Any]]:
        inputs = self.tokenizer(
            [example.question.strip() for example in batch],
            [example.context for example in batch],
            truncation="only_second",
            max_length=WINDOW,
            stride=OVERLAP,
            padding=True,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        owners, offsets = inputs.pop("overflow_to_sample_mapping"), inputs.pop("offset_mapping")
        return inputs, owners.tolist(), offsets.tolist()


def _label(inputs: Any, row: int, example: Example) -> list[int]:
    """[CLS] for a window that lacks the answer."""
    for text, start in (gold for gold in example.answers or () if gold.start is not None):
        pieces = [inputs.char_to_token(row, at, 1) for at in (start, start + len(text) - 1)]
        if None not in pieces:
            return pieces
    return [0, 0]
