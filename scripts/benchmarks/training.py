"""The real training loop's speed and memory, on real batches, beside the plain path.

python -m scripts.benchmarks.training [--models txl bidaf] [--checkpointing] [overrides]
"""

import os
import time
from argparse import ArgumentParser
from unittest import mock

import numpy as np
import torch

from scripts.benchmarks.configs import settings_of
from scripts.benchmarks.flops import useful_flops
from scripts.benchmarks.measuring import (
    in_fresh_process,
    peak_matmul_throughput,
    print_header,
    print_row,
)
from scripts.benchmarks.operations import simulate_update
from scripts.benchmarks.plain import plain_copy
from squadxl.runs.model_config import ModelConfig
from squadxl.runtime.hardware import computing_in
from squadxl.selftest.probes import Probe, Stopwatch, measure
from squadxl.training.dataset import TrainDataset
from squadxl.training.inputs import prepare

MODELS = [
    "bidaf",
    "bidaf_small",
    "txl_small",
    "txl",
    "qanet_small",
    "qanet_xl_small",
    "qanet",
    "qanet_xl",
]
PLAIN = ["trainer.precision=32", "data.batch_size=64", "optim=adamw"]


class Speeds(Stopwatch):
    """Training's rate, then that of inference on dev, and the useful FLOPs of an example."""

    def report(self, rate: float, module) -> None:
        predictor = module.data.predictor("dev")
        batches, tokens, began = predictor.batches(), 0, time.perf_counter()
        with computing_in(module.trainer.precision, module.device.type):
            for index in np.random.default_rng(0).permutation(len(batches)):
                predictor.predict([batches[index]])
                tokens += predictor.corpus.context_lengths[batches[index]].sum()
                if (elapsed := time.perf_counter() - began) > self.seconds / 4:
                    break
        corpus, window = module.data.dataset.corpus, module.settings.data.max_context_tokens
        lengths = np.stack([corpus.context_lengths.clip(max=window), corpus.question_lengths], 1)
        sample = np.random.default_rng(0).choice(lengths, 500).tolist()
        flops = np.mean([useful_flops(module.model, *pair) for pair in sample])
        self.finish((rate, tokens / lengths[:, 0].mean() / elapsed, flops))


class UpdateMemory(Probe):
    """The peak MB of the tensors that one update allocates, on a batch of the median length."""

    def on_train_start(self, trainer, module) -> None:
        dataset = module.data.dataset
        lengths = [dataset[n].batch.indices.context.shape[1] for n in range(1, 102)]
        self.update = 1 + lengths.index(sorted(lengths)[50])

    def on_train_batch_start(self, trainer, module, *_) -> None:
        if trainer.global_step != self.update:
            return
        trainer.optimizers[0].zero_grad()
        if module.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats()
            self.before = torch.cuda.memory_allocated()
        else:
            self.profile = torch.profiler.profile(profile_memory=True).__enter__()

    def on_train_batch_end(self, trainer, module, *_) -> None:
        if trainer.global_step <= self.update:
            return
        if module.device.type == "cuda":
            self.finish((torch.cuda.max_memory_allocated() - self.before) / 2**20)
        self.profile.__exit__(None, None, None)
        events = self.profile.profiler.kineto_results.events()
        events = sorted((e for e in events if e.name() == "[memory]"), key=lambda e: e.start_ns())
        self.finish(float(np.cumsum([event.nbytes() for event in events]).max()) / 2**20)


def timing(seconds: float) -> dict[str, float]:
    return {"seconds": seconds, "warmup_updates": 2, "warmup_seconds": seconds}


def measure_speed(overrides: list[str], seconds: float) -> list[str]:
    placement = settings_of(*overrides).trainer.place()
    before = peak_matmul_throughput(placement.device, placement.precision)
    training, inference, flops = measure(overrides, Speeds, **timing(seconds))
    peak = (before + peak_matmul_throughput(placement.device, placement.precision)) / 2
    useful = training * flops
    share = f"{useful / peak:.0%} of {peak / 1e9:.0f}"
    return [f"{training:.1f}", f"{inference:.0f}", f"{useful / 1e9:.0f}", share]


def measure_plain(overrides: list[str], seconds: float) -> str:
    def shuffled(dataset: TrainDataset, epoch: int) -> list[np.ndarray]:
        order = np.random.default_rng(epoch).permutation(len(dataset.examples))
        size = dataset.settings.data.batch_size
        return np.array_split(order, range(size, len(order), size))

    build = ModelConfig.build
    with (
        mock.patch.dict(os.environ, SQUADXL_KERNELS="0"),
        mock.patch.object(TrainDataset, "_order", shuffled),
        mock.patch.object(ModelConfig, "build", lambda *given: plain_copy(build(*given))),
        mock.patch("squadxl.training.run.keep_freed_memory"),
    ):
        return f"{measure([*overrides, *PLAIN], Stopwatch, **timing(seconds)):.1f}"


def measure_memory(overrides: list[str]) -> str:
    return f"{measure(overrides, UpdateMemory):,.0f}"


def count_operations(overrides: list[str]) -> str:
    settings = settings_of(*overrides)
    return f"{simulate_update(settings, prepare(settings)).count:,}"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--seconds", type=float, default=20, help="of timed training a model")
    parser.add_argument("--checkpointing", action="store_true", help="only the memory it saves")
    parser.add_argument("--operations", action="store_true", help="only those sent to a GPU")
    options = parser.parse_args()
    # --models takes every word after it, overrides too.
    models = [word for word in options.models if "=" not in word]
    shared = options.overrides + [word for word in options.models if "=" in word]
    if options.operations:
        print_header("Model", "Operations an update")
    elif options.checkpointing:
        print_header("Model", "MB an update", "With checkpointing")
    else:
        speeds = ["Training, examples/s", "Inference, examples/s", "Useful GFLOP/s"]
        shares = ["Share of torch's matmul throughput", "MB an update", "Plain path, examples/s"]
        print_header("Model", *speeds, *shares)
    for model in models:
        overrides = [f"model={model}", *shared]
        if options.operations:
            print_row([model, count_operations(overrides)])
        elif not options.checkpointing:
            speeds = in_fresh_process(measure_speed, overrides, options.seconds)
            memory = in_fresh_process(measure_memory, overrides)
            plain = in_fresh_process(measure_plain, overrides, options.seconds)
            print_row([model, *speeds, memory, plain])
        elif "checkpointing" in settings_of(*overrides).model:
            both = ([*overrides, f"model.checkpointing={on}"] for on in (False, True))
            print_row([model, *(in_fresh_process(measure_memory, each) for each in both)])


if __name__ == "__main__":
    main()
