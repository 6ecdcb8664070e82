"""Times the settings of the study's memory arm. It needs an idle machine.

python -m scripts.experiments.memory_speed [overrides of squadxl.train]
"""

from argparse import ArgumentParser
from statistics import median

from scripts.benchmarks.measuring import in_fresh_process
from scripts.benchmarks.training import Speeds, timing
from scripts.experiments.recording import MEMORY_SPEEDS
from scripts.experiments.study import MEMORIES, SEGMENTS, memory_overrides
from squadxl.files.atomic import write_json
from squadxl.selftest.probes import measure


def measure_rates(overrides: list[str], seconds: float) -> tuple[float, float]:
    training, inference, _ = measure(overrides, Speeds, **timing(seconds))
    return training, inference


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seconds", type=float, default=8, help="of timed training a setting")
    parser.add_argument("--rounds", type=int, default=3, help="against the machine's drift")
    options = parser.parse_args()
    rates = {(segment, memory): [] for segment in SEGMENTS for memory in MEMORIES}
    for _ in range(options.rounds):
        for setting, found in rates.items():
            overrides = [*memory_overrides(*setting), *options.overrides]
            found.append(in_fresh_process(measure_rates, overrides, options.seconds))
    speeds = {}
    for (segment, memory), found in rates.items():
        training, inference = (round(median(each), 1) for each in zip(*found, strict=True))
        speeds[f"{segment}-{memory}"] = {"training": training, "inference": inference}
    write_json(MEMORY_SPEEDS, speeds)


if __name__ == "__main__":
    main()
