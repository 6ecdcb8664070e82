"""What a kernel would misread is refused, or read as torch reads it."""

import inspect
import shutil
from dataclasses import replace

import pytest
import torch
from torch import nn

from squadxl import SquadxlError
from squadxl.layers import BiLSTM, CoAttention, Embedded, RelativeAttention, Segmenter
from squadxl.layers.segments import Prefix
from squadxl.ops.depthwise import depthwise
from squadxl.ops.kernels import library
from squadxl.ops.linear import project
from squadxl.ops.lstm import lstm

MASK = torch.arange(10) < torch.tensor([10, 7, 3, 0])[:, None]
HOLES = MASK & (torch.arange(10) != 1)
SEGMENTER = Segmenter(segment_length=4, memory_length=4, max_distance=3, causal=False)
needs_kernels = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def unchecked(layer, *arguments):
    """As a user calls it, without the tests' own checks of types."""
    return inspect.unwrap(type(layer).forward)(layer, *arguments)


@pytest.mark.parametrize(
    ("mask", "message"),
    [(MASK.float(), "must be bool"), (MASK[:, :9], "of shape"), (HOLES, "has a hole")],
)
def test_an_lstm_refuses_a_bad_mask(mask, message, on_both_paths):
    with pytest.raises(SquadxlError, match=message):
        unchecked(BiLSTM(input_width=6, width=3), torch.randn(4, 10, 6), mask)


def test_an_lstm_takes_a_mask_of_whole_numbers(on_both_paths):
    layer, states = BiLSTM(input_width=6, width=3), torch.randn(4, 10, 6)
    assert unchecked(layer, states, MASK.long()).equal(layer(states, MASK))


def test_coattention_skips_the_holes_of_a_mask():
    layer, context, question = CoAttention(width=6, dropout=0.0), *torch.randn(2, 1, 10, 6)
    matches, kept = torch.randint(3, (1, 10, 10)), HOLES[0]
    found = layer(context, question, Embedded(context, HOLES[:1], question, HOLES[:1], matches))
    context, question, whole = context[:, kept], question[:, kept], MASK[:1, :9]
    closed = Embedded(context, whole, question, whole, matches[:, kept][:, :, kept])
    torch.testing.assert_close(found[:, kept], layer(context, question, closed))


@pytest.mark.parametrize("level", [-1, 3])
def test_an_unknown_match_level_is_refused(level):
    states, matches = torch.randn(4, 10, 6), torch.full((4, 10, 10), level)
    with pytest.raises(SquadxlError, match="match level runs from 0 to 2"):
        CoAttention(width=6, dropout=0.0)(
            states, states, Embedded(states, MASK, states, MASK, matches)
        )
    with pytest.raises(SquadxlError, match="match level runs from 0 to 2"):
        SEGMENTER(MASK, MASK.sum(1), Prefix(MASK.sum(1), matches))


@pytest.mark.parametrize(
    ("mask", "lengths", "prefix_len", "message"),
    [
        (MASK, [10, 7, 3, -1], 2, "lengths from 0 to 10"),
        (MASK, [11, 7, 3, 0], 2, "lengths from 0 to 10"),
        (MASK, [10, 7, 3, 0], 3, "lengths from 0 to 2"),
        (HOLES, [9, 6, 2, 0], 2, "has a hole"),
    ],
)
def test_a_segmenter_refuses_lengths_that_do_not_fit(mask, lengths, prefix_len, message):
    prefix = Prefix(torch.full([4], prefix_len), torch.zeros(4, 10, 2).long())
    with pytest.raises(SquadxlError, match=message):
        SEGMENTER(mask, torch.tensor(lengths), prefix)


@needs_kernels
@pytest.mark.parametrize("fault", ["level", "example", "start", "prefix_len", "n_mems", "size"])
def test_the_attention_kernel_refuses_segments_that_were_tampered_with(fault):
    prefix = Prefix(torch.full([4], 2), torch.zeros(4, 10, 2).long())
    segments = SEGMENTER(MASK, MASK.sum(1), prefix)
    layer, rows = RelativeAttention(width=8, heads=2), torch.randn(*segments.mask.shape, 8)
    for value in (-1, 11):
        layout, matches = segments.layout.clone(), segments.matches.clone()
        if fault == "level":
            matches[0, 0, 0] = value
        else:
            layout[-1, ["example", "start", "prefix_len", "n_mems", "size"].index(fault)] = value
        with pytest.raises(ValueError, match=r"match level|does not fit"):
            layer(rows, replace(segments, layout=layout, matches=matches))


STATES, LENGTHS = torch.zeros(4, 10, 8), MASK.sum(1)
WITH_LENGTHS = {
    "linear": lambda lengths: project(STATES, lengths, torch.zeros(3, 8)),
    "depthwise": lambda lengths: depthwise(STATES, filters(8), MASK, lengths, 1),
}


@pytest.fixture(autouse=True)
def matmuls_on_any_processor(monkeypatch):
    monkeypatch.setattr(library, "_is_plain_x86", lambda: True)


def filters(width):
    return nn.Conv2d(width, width, (1, 3), groups=width)


def lstm_with(**weights):
    layer = nn.LSTM(8, 2)
    for name, weight in weights.items():
        setattr(layer, name, nn.Parameter(weight))
    return lstm(STATES, MASK, [(layer, layer)], nn.Identity())


def attention_with(key):
    layer, segments = RelativeAttention(width=8, heads=2), SEGMENTER(MASK, LENGTHS)
    layer.key.weight = nn.Parameter(key)
    return layer(segments.split(STATES), segments)


@needs_kernels
@pytest.mark.parametrize("kernel", WITH_LENGTHS)
def test_a_kernel_refuses_bad_lengths(kernel):
    assert not WITH_LENGTHS[kernel](LENGTHS).any()
    for lengths in (LENGTHS - 1, LENGTHS + 1, LENGTHS[:3], LENGTHS.float(), LENGTHS.int()):
        with pytest.raises(ValueError, match="mask does not fit"):
            WITH_LENGTHS[kernel](lengths)


@needs_kernels
@pytest.mark.parametrize(
    "call",
    [
        lambda z: project(STATES, LENGTHS, z(3, 9)),
        lambda z: project(STATES, LENGTHS, z(3, 8), z(2)),
        lambda z: project(STATES, LENGTHS, z(3, 8, device="meta")),
        lambda z: depthwise(STATES, filters(7), MASK, LENGTHS, 1),
        lambda z: depthwise(STATES, filters(8), MASK, LENGTHS, 3),
        lambda z: lstm_with(weight_hh_l0=z(4, 1)),
        lambda z: lstm_with(bias_ih_l0=z(4), bias_hh_l0=z(4)),
        lambda z: attention_with(key=z(7, 8)),
    ],
)
def test_a_kernel_refuses_arguments_that_do_not_fit_each_other(call):
    with pytest.raises(ValueError, match=r"kernel|taps"):
        call(torch.zeros)
