"""The same models as public implementations run them: packed LSTMs and a loop over segments."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from squadxl.layers import BiLSTM, Encoder, Segments
from squadxl.layers.dropout import HiddenDropout


def plain_copy(model: nn.Module) -> nn.Module:
    """The same weights, in the slow layers."""
    slow = {BiLSTM: PackedBiLSTM, Encoder: LoopedEncoder, HiddenDropout: lambda m: nn.Dropout(m.p)}
    model = deepcopy(model)
    for parent in reversed(list(model.modules())):
        for name, child in parent.named_children():
            if type(child) in slow:
                setattr(parent, name, slow[type(child)](child).train(child.training))
    return model


class PackedBiLSTM(nn.Module):
    def __init__(self, fast: BiLSTM) -> None:
        super().__init__()
        self.layers, self.dropout = nn.ModuleList(), fast.dropout
        for ahead, behind in zip(fast.forwards, fast.backwards, strict=True):
            layer = nn.LSTM(
                ahead.input_size, ahead.hidden_size, batch_first=True, bidirectional=True
            )
            reverse = {f"{name}_reverse": weight for name, weight in behind.state_dict().items()}
            layer.load_state_dict(ahead.state_dict() | reverse)
            self.layers.append(layer)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        lengths = mask.sum(1).clamp(min=1).cpu()
        for layer in self.layers:
            packed = pack_padded_sequence(states, lengths, batch_first=True, enforce_sorted=False)
            states, _ = pad_packed_sequence(layer(packed)[0], True, total_length=mask.shape[1])
            states = self.dropout(states)
        return states


class LoopedEncoder(nn.Module):
    """Every example's first segment through all blocks, then every second one, and so on."""

    def __init__(self, fast: Encoder) -> None:
        super().__init__()
        self.fast = fast

    def forward(self, states: Tensor, segments: Segments) -> Tensor:
        segment_index = (segments.example[:, None] == segments.example).tril(-1).sum(1)
        past = [torch.zeros_like(states) for _ in self.fast.blocks]
        output = torch.zeros_like(states)
        for number in range(int(segment_index.max()) + 1):
            rows = (segment_index == number).nonzero()[:, 0]
            hidden = states[rows]
            for block, buffer in zip(self.fast.blocks, past, strict=True):
                hidden = block(hidden, segments.chunk(rows, buffer))
            output = output.index_put((rows,), hidden)
        return self.fast.norm(output)
