"""How many examples a second the host can feed: the real training loop, with a stub for a model.

python -m scripts.benchmarks.host [--workers 0 4] [overrides of squadxl.train]
"""

import time
from argparse import ArgumentParser

import torch
from torch import nn

from scripts.benchmarks.measuring import in_fresh_process, print_header, print_row
from squadxl import Batch, SpanLogits
from squadxl.data.batching.segment_plans import SegmentSpec
from squadxl.selftest.probes import Probe, measure

EXAMPLES = 160_000  # as in the speedrun


class Stub(nn.Module):
    def __init__(self, **_: object) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2))

    def segment_specs(self) -> list[SegmentSpec]:
        """Those of `txl_small`, so that the host plans its segments."""
        return [SegmentSpec("prefixed", 128, 64)]

    def forward(self, batch: Batch) -> SpanLogits:
        examples, tokens = batch.context.ids.shape
        return SpanLogits(*self.weight[:, None, None].expand(2, examples, 1 + tokens))


class WholeRun(Probe):
    """From before the first update to the last, so caches begin cold and the schedules run out."""

    def on_train_start(self, *_) -> None:
        self.began = time.perf_counter()

    def on_train_batch_end(self, trainer, module, *_) -> None:
        if trainer.global_step == module.data.dataset.updates:
            self.finish(module.progress.examples / (time.perf_counter() - self.began))


def measure_rate(overrides: list[str]) -> float:
    torch.set_num_threads(1)
    return measure(overrides, WholeRun)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    print_header("Batch", *(f"`data.workers={count}`" for count in options.workers))
    for size in (32, 256):
        run = ["experiment=speedrun", "model._target_=scripts.benchmarks.host.Stub", "trainer=cpu"]
        run += [f"data.batch_size={size}", f"trainer.max_steps={EXAMPLES // size}"]
        rates = (
            in_fresh_process(measure_rate, [*run, f"data.workers={count}", *options.overrides])
            for count in options.workers
        )
        print_row([str(size), *(f"{rate:,.0f}" for rate in rates)])


if __name__ == "__main__":
    main()
