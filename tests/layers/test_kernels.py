"""The fused CPU kernels against their twins in torch, on sizes that leave partial vectors."""

import itertools
import os
import platform
import random
import shutil
from pathlib import Path

import pytest
import torch
from support.building import mixed_batch, small_model

from squadxl.layers import (
    AbsoluteAttention,
    BiLSTM,
    CoAttention,
    RelativeAttention,
    Segmenter,
    SwiGLU,
)
from squadxl.layers.convolution import SeparableConvolution
from squadxl.layers.dropout import HiddenDropout
from squadxl.layers.embedding import Embedded
from squadxl.layers.segments import Prefix
from squadxl.ops.kernels import library
from squadxl.ops.linear import project
from squadxl.ops.relations import MATCH_LEVELS
from squadxl.runtime.hardware import has_fast_bf16
from squadxl.training.optim import Muon

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
COMPILERS = ["g++"]
if platform.machine() == "x86_64":
    COMPILERS += ["g++ -mno-avx512f", "g++ -mno-avx"]


@pytest.fixture(autouse=True)
def matmuls_on_any_processor(monkeypatch):
    monkeypatch.setattr(library, "_is_plain_x86", lambda: True)


@pytest.fixture
def compile_with(monkeypatch):
    def use(compiler):
        monkeypatch.setenv("CXX", compiler)
        library.load.cache_clear()

    yield use
    library.load.cache_clear()
    torch.set_num_threads(1)


def random_text(draw, width):
    lengths = torch.tensor([draw.choice([0, 1, draw.randint(2, 90)]) for _ in range(3)] + [40])
    mask = torch.arange(int(lengths.max()) + draw.randint(0, 3)) < lengths[:, None]
    return torch.randn(*mask.shape, width), mask, lengths


def random_rows(draw, width):
    text, mask, lengths = random_text(draw, width)
    segmenter = Segmenter(
        segment_length=draw.choice([None, 7, 33]),
        memory_length=draw.choice([0, 5, 50]),
        max_distance=draw.choice([1, 8, 21, 200]),
        causal=draw.random() < 0.3,
    )
    prefix_len = draw.choice([0, 3, 19])
    prefix = Prefix(
        torch.randint(prefix_len + 1, (4,)), torch.randint(MATCH_LEVELS, (*mask.shape, prefix_len))
    )
    segments = segmenter(mask, lengths, prefix if prefix_len else None)
    return segments.split(text, torch.randn(4, prefix_len, width)), segments


def attention(draw):
    heads = draw.randint(1, 3)
    width = heads * draw.choice([5, 16, 35])
    layer = draw.choice([RelativeAttention] * 3 + [AbsoluteAttention])(width=width, heads=heads)
    rows, segments = random_rows(draw, width)
    return layer, rows, [segments], segments.mask


def convolution(draw):
    width = draw.choice([5, 32, 37])
    rows, segments = random_rows(draw, width)
    layer = SeparableConvolution(width=width, kernel_size=draw.randint(1, 7))
    layer.pointwise.bias.data += 6  # off ReLU's corner, where rounding would flip a gradient
    return layer, rows, [segments], segments.mask


def swiglu(draw):
    width = draw.choice([5, 32, 37])
    rows, segments = random_rows(draw, width)
    return SwiGLU(width=width, expansion=draw.randint(1, 3)), rows, [segments], segments.mask


def lstm(draw):
    text, mask, _ = random_text(draw, 6)
    copies = draw.choice([1, 1, 5])  # five take several chunks
    text, mask = text.repeat(copies, 1, 1), mask.repeat(copies, 1)
    return BiLSTM(input_width=6, width=draw.choice([3, 16, 21]), depth=2), text, [mask], mask


class Projection(torch.nn.Linear):
    def forward(self, states, lengths, relu):
        return project(states, lengths, self.weight, self.bias, relu=relu)


def linear(draw):
    inputs, outputs = (draw.choice([1, 5, 32, 77, 128, 150]) for _ in range(2))
    text, mask, lengths = random_text(draw, inputs)
    layer, relu = Projection(inputs, outputs, bias=draw.random() < 0.7), False
    if layer.bias is not None and (relu := draw.random() < 0.5):
        layer.bias.data += 12 * torch.randn(outputs).sign()  # to either side of ReLU's corner
    copies = draw.choice([1, 5])  # five take several chunks
    return (
        layer,
        text.repeat(copies, 1, 1),
        [lengths.repeat(copies), relu],
        mask.repeat(copies, 1),
    )


class Asking(CoAttention):
    """Takes both sides in one tensor, so that its gradient holds the question's too."""

    def forward(self, states, sides):
        slots = sides.context_mask.shape[1]
        return super().forward(states[:, :slots], states[:, slots:], sides)


def coattention(draw):
    width = draw.choice([5, 32, 77])
    context, mask, _ = random_text(draw, width)
    asked = torch.tensor([draw.choice([0, 1, 16, draw.randint(2, 40)]) for _ in range(3)] + [7])
    question_mask = torch.arange(int(asked.max()) + draw.randint(0, 3)) < asked[:, None]
    question = torch.randn(*question_mask.shape, width)
    matches = torch.randint(MATCH_LEVELS, (*mask.shape, question.shape[1]))
    sides = Embedded(context, mask, question, question_mask, matches)
    return Asking(width=width, dropout=0.0), torch.cat([context, question], 1), [sides], mask


LAYERS = [attention, convolution, linear, swiglu, lstm]


def outcome(layer, states, others, mask, dtype=torch.float32):
    """The output at real tokens, and every gradient."""
    states = states.to(dtype).requires_grad_()
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        output = layer(states, *others)[mask].float()
    probe = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return [output, *torch.autograd.grad(output, [states, *layer.parameters()], probe)]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("make", LAYERS)
def test_a_kernel_equals_its_twin(make, compiler, compile_with, monkeypatch):
    compile_with(compiler)
    assert library.load() is not None
    tolerances = {torch.float32: 2e-5} | ({torch.bfloat16: 0.025} if has_fast_bf16("cpu") else {})
    for seed in range(25):
        layer, *inputs = make(random.Random(seed))
        for weight in layer.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        torch.set_num_threads(1)
        monkeypatch.setenv("SQUADXL_KERNELS", "0")
        twins = {dtype: outcome(layer, *inputs, dtype) for dtype in tolerances}
        monkeypatch.delenv("SQUADXL_KERNELS")
        torch.set_num_threads(3 if seed % 8 == 0 else 1)
        for dtype, tolerance in tolerances.items():
            fused = outcome(layer, *inputs, dtype)
            for found, twin, right in zip(fused, twins[dtype], twins[torch.float32], strict=True):
                # On either path, torch's own LayerNorm can have a gradient 6% off in bf16.
                allowed = (twin - right).norm() + tolerance * (right.norm() + 1)
                assert (found - right).norm() <= allowed, (seed, dtype)


def moves_under_muon(dtype, gradient_size=1.0):
    torch.manual_seed(0)
    shapes = [(16, 16), (21, 150), (150, 77), (150, 77), (130, 130)]
    starts = [torch.randn(shape) for shape in shapes] + [torch.randn(40, 20).T]  # one has gaps
    weights = [start.clone() for start in starts]
    group = {"params": weights, "orthogonalize": True}
    optimizer = Muon([group], dtype=dtype, lr=0.1, weight_decay=0.1)
    for _ in range(3):
        for weight in weights:
            weight.grad = gradient_size * torch.randn(weight.shape)
        optimizer.step()
    return [weight - start for weight, start in zip(weights, starts, strict=True)]


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("gradient_size", [1.0, 0.0])
def test_the_fused_muon_equals_its_twin(gradient_size, compiler, compile_with, monkeypatch):
    compile_with(compiler)
    monkeypatch.setenv("SQUADXL_KERNELS", "0")
    expected = moves_under_muon(torch.float32, gradient_size)
    monkeypatch.delenv("SQUADXL_KERNELS")
    torch.set_num_threads(2)
    for dtype, tolerance in {torch.float32: 1e-4, torch.bfloat16: 0.05}.items():
        for found, right in zip(moves_under_muon(dtype, gradient_size), expected, strict=True):
            assert (found - right).norm() <= tolerance * right.norm()


def test_the_fused_muon_repeats_bit_for_bit_on_any_threads(compile_with):
    alone = moves_under_muon(torch.float32)[:-1]
    torch.set_num_threads(3)
    torch.testing.assert_close(moves_under_muon(torch.float32)[:-1], alone, atol=0, rtol=0)


@pytest.mark.parametrize("make", LAYERS)
def test_several_threads_repeat_bit_for_bit(make, compile_with):
    torch.set_num_threads(2)
    case = make(random.Random(1))
    torch.testing.assert_close(outcome(*case), outcome(*case), atol=0, rtol=0)


@pytest.mark.parametrize("make", LAYERS)
def test_a_diverged_weight_is_not_hidden(make):
    layer, *inputs = make(random.Random(1))
    next(layer.parameters()).data.fill_(torch.nan)
    assert outcome(layer, *inputs)[0].isnan().any()


def test_dropouts_mask_follows_from_the_seed_alone(compile_with):
    outputs = []
    for compiler, threads in zip(COMPILERS * 3, (1, 2, 3), strict=False):
        compile_with(compiler)
        torch.set_num_threads(threads)
        torch.manual_seed(5)
        outputs.append(HiddenDropout(0.3)(torch.ones(1001)))
    assert all(output.equal(outputs[0]) for output in outputs[1:])


def test_coattention_follows_its_equations():
    layer, states, [sides], _ = coattention(random.Random(0))
    c, q = sides.context[3, :40], sides.question[3, :7]
    scores = layer.match_bonus[sides.matches[3, :40, :7]]
    weight = [layer.context_weight.weight[0], layer.question_weight.weight[0], layer.product_weight]
    for i, j in itertools.product(range(40), range(7)):
        scores[i, j] += torch.cat(weight) @ torch.cat([c[i], q[j], c[i] * q[j]])
    a, b = scores.softmax(1) @ q, scores.softmax(1) @ scores.softmax(0).T @ c
    torch.testing.assert_close(layer(states, sides)[3, :40], torch.cat([c, a, c * a, c * b], 1))


@pytest.mark.parametrize("compiler", ["no-such-compiler", "g++ --no-such-flag"])
def test_without_a_compiler_the_answer_is_the_same(
    compiler, compile_with, capsys, monkeypatch, tmp_path
):
    model, batch = small_model("txl").eval(), mixed_batch()
    expected = model(batch).start[0, :30]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compile_with(compiler)
    torch.testing.assert_close(model(batch).start[0, :30], expected, atol=1e-4, rtol=1e-4)
    message = capsys.readouterr().err
    assert message.count("Install g++") == 1
    assert "no-such" in message


def test_a_broken_compiler_is_tried_once_until_it_changes(
    compile_with, capsys, monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def complaints():
        for _ in range(2):
            compile_with("made-up-compiler")
            assert library.load() is None
        return capsys.readouterr().err.count("could not be built")

    assert [complaints(), complaints()] == [1, 0]
    compiler = tmp_path / "made-up-compiler"
    compiler.write_text("#!/bin/sh\necho >> tries; exit 1")
    compiler.chmod(0o755)
    assert [complaints(), Path("tries").read_text()] == [1, "\n"]
    compiler.write_text("#!/bin/sh\nkill $$")  # stopped from outside: worth another try
    os.utime(compiler, (0, 0))
    assert complaints() == 2


def test_a_damaged_or_unwritable_cache_still_gives_kernels(compile_with, monkeypatch, tmp_path):
    built = library.load()._name
    damaged = tmp_path / "damaged" / "squadxl" / Path(built).name
    damaged.parent.mkdir(parents=True)
    damaged.write_text("cut short")
    (tmp_path / "a file").touch()
    monkeypatch.setattr(library, "_compile", lambda _, path: shutil.copy(built, path))
    for home in ("damaged", "a file"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / home))
        library.load.cache_clear()
        assert library.load() is not None
