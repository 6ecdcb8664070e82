"""Questions on which two settings disagree, shown in their passages."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from squadxl.data.examples import Example
from squadxl.data.readers.decoding import is_data
from squadxl.data.readers.reading import read_dataset
from squadxl.errors import SquadxlError
from squadxl.report.formats import Block, Heading, Passage, Table
from squadxl.report.measures import MEASURES
from squadxl.report.sources.scores import Scores
from squadxl.report.statistics.pairing import Match, paired_runs

_SHOWN_EACH_WAY = 5
_AROUND = 600  # characters of a long passage to each side of the answer


def disagreements(match: Match, options: Namespace) -> Iterator[Block]:
    """For each of the two settings, the questions on which it leads by the most."""
    sides = zip(*paired_runs(*match).values(), strict=True)
    ours, theirs = (list({run.name: run for run in side}.values()) for side in sides)
    if not all(run.read_answers for run in ours + theirs):
        yield "Kept scores hold no answers. Give the run folders to see these questions."
        return
    if (examples := _examples(ours + theirs, options)) is None:
        yield "The file of questions has moved or changed. Give it with --dev to see the passages."
        return
    forced = options.measure == "forced_f1"
    measure, answer = ("forced_f1", "forced_answer") if forced else ("f1", "answer")
    answers = [[run.read_answers() for run in side] for side in (ours, theirs)]
    scores = [np.array([[q[measure] for q in rows] for rows in side], float) for side in answers]
    gaps = np.nan_to_num(scores[0].mean(0) - scores[1].mean(0))
    for setting, lead in zip(match, (gaps, -gaps), strict=True):
        # Shuffled, since neighbours share an article.
        ahead = np.random.default_rng(0).permutation(np.flatnonzero(lead > 0.5))
        yield Heading(f"Where {setting.name} does better", 3)
        yield (
            f"On {len(ahead):,} questions it leads by more than 50 {MEASURES[measure].title}, "
            "as the mean over seeds. A passage has its first gold answer marked."
        )
        for index in ahead[np.argsort(-lead[ahead], kind="stable")][:_SHOWN_EACH_WAY]:
            said = [_tally([rows[index][answer] for rows in side]) for side in answers]
            yield _passage(examples[index], [[match[0].name, said[0]], [match[1].name, said[1]]])


def _examples(runs: Sequence[Scores], options: Namespace) -> list[Example] | None:
    places = dict.fromkeys([options.dev, *(run.questions_file for run in runs)])
    for path in (Path(place) for place in places if place and is_data(Path(place))):
        with suppress(SquadxlError):
            if (dataset := read_dataset(path, options.columns)).sha256 == runs[0].dev:
                return dataset.examples
    return None


def _tally(answers: list[str]) -> str:
    counts = Counter(answer or "(no answer)" for answer in answers)
    counted = (f"{text} ({count} of {len(answers)})" for text, count in counts.items())
    return "; ".join(counted if len(answers) > 1 else counts)


def _passage(example: Example, said: list[list[str]]) -> Passage:
    gold = ["Gold", "; ".join(dict.fromkeys(example.golds)) or "(no answer)"]
    spans = ((g.start, g.start + len(g.text)) for g in example.answers or () if g.start is not None)
    (start, end), context = next(spans, (0, 0)), example.context
    first = max(start - _AROUND, 0)
    last = max(end, first + _AROUND) + _AROUND
    before = ("... " if first > 0 else "") + context[first:start]
    after = context[end:last] + (" ..." if last < len(context) else "")
    answers = Table(["From", "Answer"], [gold, *said])
    return Passage(example.question, before, context[start:end], after, answers)
