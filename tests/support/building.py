"""Models from the real configs, and batches from plain text."""

from typing import NamedTuple

import numpy as np

from scripts.benchmarks.configs import settings_of
from squadxl.data.batching.collator import Collator
from squadxl.data.corpus import tokenize
from squadxl.data.examples import Example
from squadxl.data.text.vocabulary import Vocabulary
from squadxl.data.vectors.table import WordVectors
from squadxl.runs.recipe import CONFIG_DIR

VECTOR_WIDTH = 16
FAMILIES = ["bidaf", "txl", "qanet", "qanet_xl"]


def options(group):
    """Those that need no pretrained encoder, which has tests of its own."""
    names = {path.stem for path in (CONFIG_DIR / group).glob("*.yaml")}
    return sorted(names - {"pretrained", "pieces", "adamw_pretrained", "levers_pretrained"})


def shrunk(model):
    overrides = [f"model={model}", "model.width=16", "model.depth=2"]
    if "bidaf" not in model:
        overrides.append("model.heads=2")
    if "xl" in model:
        overrides += ["model.segment_length=12", "model.memory_length=9"]
    return overrides


def small_model(model, *overrides):
    return settings_of(*shrunk(model), *overrides).architecture.build(VECTOR_WIDTH)


def collator_of(examples, model=None):
    corpus = tokenize(examples)
    vocabulary = Vocabulary.count(corpus, np.arange(len(corpus)))
    return Collator(corpus, vocabulary, WordVectors.random(VECTOR_WIDTH), model)


class Labels(NamedTuple):
    start: object
    end: object


def labels_of(slots):
    """From a tensor of [batch, 2]."""
    return Labels(slots[:, 0], slots[:, 1])


def batch_of(*pairs):
    return collator_of([Example("", *pair) for pair in pairs])(np.arange(len(pairs)))


def words(count, start=0):
    return " ".join(f"w{number}" for number in range(start, start + count))


def mixed_batch():
    return batch_of(
        ("Where is w3 or W20 ?", words(31)),
        ("w1", words(5)),
        ("Who played w13 , and when ?", f"{words(14)} . He plays on"),
    )
