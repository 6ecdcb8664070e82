"""A checkpoint of format 1 must give these answers in every later release.

format_1.json lists what such checkpoints hold. Their weights come from a formula, so that no
binary file is kept. If this fails, users' stored models have changed their answers.
"""

import math
import zlib
from pathlib import Path

import pytest
import torch
from support.running import read

from squadxl import Reader

STORED = read(Path(__file__).with_name("format_1.json"))
QUESTION = "Who played the oboe in 1854?"
CONTEXT = "Ada KING plays twelve oboes.[3] In 1854 Zoë played the oboe, and nobody knows why. " * 2


def answer_of(stored):
    weights = {}
    for name, shape in stored["shapes"].items():
        count = torch.arange(math.prod(shape), dtype=torch.float64)
        weights[name] = (0.6 * (count**2 + zlib.crc32(name.encode())).sin()).float().view(shape)
    stamp = {"format": "squadxl checkpoint", "format_version": 1}
    torch.save({**stamp, "card": stored["card"], "weights": weights, "training": None}, "old.ckpt")
    answer = Reader.load("old.ckpt", device="cpu").answer(QUESTION, CONTEXT)
    best = answer.n_best[0]
    return [best.start, best.end, math.exp(best.score), answer.no_answer_probability]


@pytest.mark.parametrize("model", STORED)
def test_a_stored_model_gives_the_answer_that_it_gave(model):
    assert answer_of(STORED[model]) == pytest.approx(STORED[model]["answer"], rel=1e-4)
