"""Planned and padded batches, and torch.compile, against a plain batch in eager torch."""

import inspect
from dataclasses import replace
from functools import partial

import jaxtyping
import numpy as np
import pytest
import torch
import torch._inductor.config
from support.building import FAMILIES, collator_of, labels_of, small_model, words
from support.running import assert_same_end, train
from torch._dynamo.testing import CompileCounterWithBackend

from squadxl.data.batching.order import length_keys, training_batches
from squadxl.data.batching.shapes import MOST_SHAPES, Shapes
from squadxl.data.examples import Example
from squadxl.layers import Segments
from squadxl.layers.embedding import set_progress
from squadxl.runtime.compiling import compile_step
from squadxl.scoring.spans import log_probabilities, span_nll

# One segment; several; unlike lengths, with empty texts; a batch of another size.
BATCHES = [np.array(each) for each in ([0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 5, 8])]
LENGTHS = [(3, 5), (4, 8), (2, 9), (5, 30), (9, 26), (3, 33), (0, 14), (4, 0), (11, 70)]
EXAMPLES = [Example("", words(q, 2), words(c)) for q, c in LENGTHS]


@pytest.fixture
def compiler(monkeypatch):
    """Without the tests' own checks of shapes, which the compiler cannot trace."""
    for name, member in list(vars(Segments).items()):
        if isinstance(member, property):
            monkeypatch.setattr(Segments, name, property(inspect.unwrap(member.fget)))
        elif inspect.isfunction(member):
            monkeypatch.setattr(Segments, name, inspect.unwrap(member))
    torch._dynamo.reset()
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)
    torch._dynamo.reset()


def nll_of(model):
    return lambda batch, labels: span_nll(
        log_probabilities(model(batch), batch.context.mask), labels_of(labels)
    )


def outcome(step, model, batch):
    nll = step(batch, batch.context.lengths[:, None].repeat(1, 2))
    return nll, torch.autograd.grad(nll.sum(), list(model.parameters()))


def assert_as_plain(step, model, collator):
    for examples in BATCHES:
        found = outcome(step, model, collator(examples))
        expected = outcome(nll_of(model), model, collator_of(EXAMPLES)(examples))
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def padding_collator(model, most=3):
    collator = collator_of(EXAMPLES, model)
    collator.shapes = Shapes(np.stack([collator.sizes(each) for each in BATCHES]), most)
    return collator


@pytest.mark.parametrize("family", FAMILIES)
def test_planning_ahead_and_padding_change_nothing(family, on_both_paths):
    model = small_model(family).eval()
    assert_as_plain(nll_of(model), model, collator_of(EXAMPLES, model))
    assert_as_plain(nll_of(model), model, padding_collator(model, most=2))


def test_a_batch_that_outgrows_the_shapes_is_read_alike():
    model = small_model("txl").eval()
    collator = collator_of(EXAMPLES, model)
    collator.fit_shapes([collator.sizes(BATCHES[0])])
    assert_as_plain(nll_of(model), model, collator)


def test_a_plan_serves_no_other_batch_or_segment_length():
    model, other = small_model("txl").eval(), small_model("txl", "model.segment_length=5").eval()
    collator = collator_of(EXAMPLES, model)
    planned, plain = collator(BATCHES[1]), collator_of(EXAMPLES)(BATCHES[1])
    assert planned.to("cpu").plans.keys() == planned.plans.keys() != set()
    assert other(planned).start.equal(other(plain).start)
    swapped = [replace(each, question=each.context) for each in (planned, plain)]
    assert model(swapped[0]).start.equal(model(swapped[1]).start)


def test_an_epoch_takes_few_shapes_and_little_more_padding():
    draw = np.random.default_rng(0)
    contexts = [words(int(n)) for n in draw.lognormal(4.8, 0.35, 150).clip(max=400)]
    pairs = zip(draw.integers(5, 20, 2005), draw.choice(contexts, 2005), strict=True)
    examples = [Example("", words(asked), str(text)) for asked, text in pairs]
    collator = collator_of(examples, small_model("txl", "model.segment_length=128"))
    keys = length_keys(collator.corpus.context_lengths, collator.corpus.question_lengths)
    batches = training_batches(keys, 16, 0, 0)

    def rows():
        return [next(iter(collator.collate(each).plans.values()))[0] for each in batches]

    before = sum(mask.size for mask in rows())
    collator.fit_shapes(map(collator.sizes, batches))
    assert before < sum(mask.size for mask in rows()) < 1.15 * before
    hosts = [collator.collate(each) for each in batches]
    arrays = [(*host.indices, *next(iter(host.plans.values()))) for host in hosts]
    assert len({tuple(array.shape for array in each) for each in arrays}) == MOST_SHAPES


def test_torch_does_not_warn_of_that_many_cuda_graphs(monkeypatch):
    settings = torch._inductor.config.triton
    monkeypatch.setattr(settings, "cudagraph_dynamic_shape_warn_limit", 8)
    compile_step(abs, "cuda")
    assert settings.cudagraph_dynamic_shape_warn_limit > MOST_SHAPES


@pytest.mark.parametrize(
    "choices",
    [
        "txl model.global_memory=true",
        "txl_verified model.depth=1",
        "qanet_xl_small model.depth=1",
        "qanet_xl_small model.depth=1 model.verifier=true",
    ],
)
def test_one_whole_graph_serves_every_shape_and_equals_eager(choices, compiler):
    model = small_model(*choices.split()).eval()
    counter = CompileCounterWithBackend("eager")
    step = compile_step(nll_of(model), "cpu", backend=counter, fullgraph=True)
    assert_as_plain(step, model, padding_collator(model))
    assert counter.frame_count == 1


def test_training_with_a_dropout_schedule_needs_no_new_graph(compiler):
    settings = ["dropout.schedule=rising", "dropout.p=0.5", "dropout.side=context"]
    model = small_model("txl_small", "model.depth=1", "model.checkpointing=true", *settings)
    counter = CompileCounterWithBackend("eager")
    step = compile_step(nll_of(model), "cpu", backend=counter, fullgraph=True)
    collator = padding_collator(model)
    batch = collator(BATCHES[1])
    for progress, drops in ((0.0, False), (0.9, True)):
        set_progress(model, progress)
        first, second = (outcome(step, model, batch)[0] for _ in range(2))
        assert first.equal(second) != drops
    assert counter.frame_count == 1


def test_bidaf_compiles_around_its_lstms(compiler):
    model = small_model("bidaf", "embedding=word").eval()
    counter = CompileCounterWithBackend("eager")
    step = compile_step(nll_of(model), "cpu", backend=counter)
    assert_as_plain(step, model, padding_collator(model))
    assert counter.frame_count > 1


def test_a_compiled_run_trains_as_an_eager_one(compiler, tiny, monkeypatch):
    counter = CompileCounterWithBackend("eager")
    cheap = partial(compile_step, backend=counter, fullgraph=True)
    monkeypatch.setattr("squadxl.training.loss.compile_step", cheap)
    same = [*tiny, "dropout=none", "optim=adadelta"]
    assert_same_end(train("run", *same, "trainer.compile=true"), train("eager", *same), 1e-5)
    assert counter.frame_count == 1
