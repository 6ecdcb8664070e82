"""The share of the real training loop's time that goes on making synthetic examples.

python -m scripts.benchmarks.augmentation [--experiments speedrun] [overrides of squadxl.train]
"""

import time
from argparse import ArgumentParser
from collections import Counter
from unittest import mock

from scripts.benchmarks.measuring import in_fresh_process, print_header, print_row
from squadxl.augment.source import Source
from squadxl.data.text.lexicon import LexiconExtender
from squadxl.selftest.probes import Probe, measure
from squadxl.training.augmenter import Augmenter
from squadxl.training.datamodule import TrainDataset


class WholeLoop(Probe):
    def on_train_start(self, *_) -> None:
        self.began = time.process_time()

    def on_train_batch_end(self, trainer, module, *_) -> None:
        if trainer.global_step == module.data.dataset.updates:
            self.finish(time.process_time() - self.began)


def measure_cost(overrides: list[str]) -> list[str]:
    spent = Counter()

    def clocked(part: str, owner: type, name: str):
        method = getattr(owner, name)

        def call(*arguments):
            began = time.process_time()
            result = method(*arguments)
            spent[part] += time.process_time() - began
            return result

        return mock.patch.object(owner, name, call)

    with (
        clocked("setup", Augmenter, "__init__"),
        clocked("batches", TrainDataset, "_read"),  # augments the examples and tokenises them
        clocked("once", Source, "_nearest"),  # tables that the first batch to need them builds
        clocked("once", LexiconExtender, "__init__"),
    ):
        loop = measure(overrides, WholeLoop)
    once = spent["once"]
    return [f"{spent['setup'] + once:.0f}", f"{(spent['batches'] - once) / (loop - once):.1%}"]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    recipes = ["speedrun", "speedrun_distractor", "small_data"]
    parser.add_argument("--experiments", nargs="+", default=recipes)
    parser.add_argument("--updates", type=int, default=200, help="the schedules shrink to fit")
    options = parser.parse_args()
    print_header("`experiment=`", "Seconds to set up", "Share of an update's processor time")
    for name in options.experiments:
        overrides = [f"experiment={name}", f"trainer.max_steps={options.updates}"]
        print_row([f"`{name}`", *in_fresh_process(measure_cost, overrides + options.overrides)])


if __name__ == "__main__":
    main()
