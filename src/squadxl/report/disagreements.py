"""Questions on which two settings disagree, shown in their passages."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from squadxl.data.examples import Example
from squadxl.data.reading import read_dataset
from squadxl.errors import SquadxlError
from squadxl.report.choices import Choices
from squadxl.report.collection import Answers
from squadxl.report.contrasts import paired_runs
from squadxl.report.document import Block, Heading, Passage, Table, Text
from squadxl.report.grouping import Setting, group_by
from squadxl.report.measures import MEASURES
from squadxl.report.questions import Rows

_SHOWN_EACH_WAY = 5
_AROUND = 600  # characters of a long passage to each side of the answer


def disagreements(
    pair: tuple[Setting, Setting], sources: Mapping[str, Answers], choices: Choices
) -> list[Block]:
    sides = zip(*paired_runs(*pair).values(), strict=True)
    runs = [list({run.name: run for run in side}.values()) for side in sides]
    if any(run.name not in sources for side in runs for run in side):
        return [Text("Kept scores hold no answers. Give the run folders to see these questions.")]
    recorded = [sources[run.name].questions for side in runs for run in side]
    places = [Path(place) for place in (choices.dev_file, *recorded) if place]
    examples = _examples(places, runs[0][0].dev, choices.columns)
    if examples is None:
        advice = "Give it with --dev to see the passages."
        return [Text(f"The file of questions has moved or changed. {advice}")]

    measure = "forced_f1" if choices.measure == "forced_f1" else "f1"
    answers = [[sources[run.name].read() for run in side] for side in runs]
    scores = [np.array([[q[measure] for q in rows] for rows in side], float) for side in answers]
    gaps = np.nan_to_num(scores[0].mean(0) - scores[1].mean(0))
    blocks: list[Block] = []
    for setting, lead in zip(pair, (gaps, -gaps), strict=True):
        ahead = np.flatnonzero(lead > 0.5)
        # Spread over the file, since neighbours share an article.
        ahead = np.random.default_rng(0).permutation(ahead)
        shown = ahead[np.argsort(-lead[ahead], kind="stable")][:_SHOWN_EACH_WAY]
        blocks += [
            Heading(f"Where {setting.name} does better", 3),
            Text(
                f"On {len(ahead):,} questions it leads by more than 50 {MEASURES[measure].title}, "
                "as the mean over seeds." + " The first gold answer is marked." * bool(len(ahead))
            ),
            *(_passage(examples[index], index, pair, answers, measure) for index in shown),
        ]
    return blocks


def _examples(
    places: Sequence[Path], digest: str, columns: Mapping[str, str]
) -> list[Example] | None:
    for path in dict.fromkeys(places):
        try:
            if path.is_file() and (dataset := read_dataset(path, columns)).sha256 == digest:
                return dataset.examples
        except SquadxlError:
            continue
    return None


def _passage(
    example: Example,
    index: int,
    pair: tuple[Setting, Setting],
    answers: list[list[Rows]],
    measure: str,
) -> Passage:
    key = "forced_answer" if measure == "forced_f1" else "answer"
    rows = [["Gold", "; ".join(dict.fromkeys(example.golds)) or "(no answer)"]]
    for setting, side in zip(pair, answers, strict=True):
        said = group_by(side, lambda run: run[index][key] or "(no answer)")
        counted = (f"{text} ({len(runs)} of {len(side)})" for text, runs in said.items())
        rows.append([setting.name, "; ".join(counted if len(side) > 1 else said)])

    located = (
        (g.start, g.start + len(g.text)) for g in example.answers or () if g.start is not None
    )
    (start, end), context = next(located, (0, 0)), example.context
    first = max(start - _AROUND, 0)
    last = max(end, first + _AROUND) + _AROUND
    before = "... " * (first > 0) + context[first:start]
    after = context[end:last] + " ..." * (last < len(context))
    pieces = [(before, False), (context[start:end], True), (after, False)]
    return Passage(example.question, [p for p in pieces if p[0]], Table(["From", "Answer"], rows))
