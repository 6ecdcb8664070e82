"""Running the report and reading what it prints, and simulated differences with a known truth."""

import csv
import re
from pathlib import Path

import numpy as np

from squadxl import report
from squadxl.report.statistics.effects import Effect


def printed(capsys, *arguments):
    capsys.readouterr()
    report.main([str(each) for each in arguments])
    return capsys.readouterr().out


def row(output, section, name):
    lines = output[output.index(f"{section}\n") :].splitlines()
    return next(cells for line in lines if (cells := re.split(r"  +", line))[0] == name)


def numbers(cell):
    return [float(each) for each in re.findall(r"[-+]?\d+\.?\d*", cell)]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def simulate(rng, truth, seeds, seed_noise, paragraph_noise, counts=None):
    """New seeds and a new dev set. A question's own noise is the same for every seed, or fresh."""
    counts = rng.integers(1, 12, 150) if counts is None else counts
    shifts = truth + rng.normal(0, seed_noise, (seeds, 1)) + rng.normal(0, paragraph_noise, 150)
    questions = rng.normal(0, paragraph_noise, 150) + rng.normal(0, 15, (seeds, 150))
    return Effect(shifts * counts + questions * np.sqrt(counts), counts)
