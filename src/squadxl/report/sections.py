"""What a report says, in order."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from squadxl.errors import SquadxlError
from squadxl.report import tables
from squadxl.report.choices import Choices
from squadxl.report.collection import Collection
from squadxl.report.contrasts import against, crossings
from squadxl.report.disagreements import disagreements
from squadxl.report.document import Block, Figure, Heading, Latex, Table, Text
from squadxl.report.grouping import (
    SIZE,
    by_preference,
    choose_baselines,
    differing_keys,
    group_by,
    group_seeds,
    is_model,
    trained,
    unnamed_differences,
)
from squadxl.report.levers import LeverComparison, compare_levers
from squadxl.report.measures import MEASURES
from squadxl.report.palette import Palette, lever_between
from squadxl.report.scores import DEV, HASH_SHOWN, Scores

_HARDWARE = ("cpu", "threads", "gpu", "processes")
_MOST_KEYS = 6  # as the columns of a table


class Report:
    def __init__(self, collection: Collection, choices: Choices) -> None:
        if collection.runs:
            choices.check(group_seeds(collection.runs, choices.labels))
        self.left_out = collection.left_out
        files = group_by(collection.runs, lambda run: run.dev).values()
        self.comparisons = [Comparison(runs, choices, collection) for runs in files]

    def blocks(self, details: bool) -> Iterator[Block]:
        """Without `details`, only the tables that fit a terminal."""
        yield Heading("squadxl report", 1)
        several = len(self.comparisons) > 1
        if several:
            on_dev = all(each.split == DEV for each in self.comparisons)
            what = "dev sets" if on_dev else "files of questions"
            yield Text(
                f"The runs have {len(self.comparisons)} {what}, which are never compared. For one "
                "table, score the models on one file with squadxl.evaluate --out."
            )
        for number, comparison in enumerate(self.comparisons, 1):
            if several:
                name = "Dev set" if comparison.split == DEV else f"On {comparison.split},"
                yield Heading(f"{name} {comparison.runs[0].dev[:HASH_SHOWN]}", 1)
            yield from comparison.summary
            if details:
                yield from comparison.plots(suffix=f"-{number}" * several)
                yield from comparison.questions()
        if self.left_out:
            table = Table(["Run", "Status", "Reason"], [list(run) for run in self.left_out])
            yield from (Heading("Runs left out"), Text("These count in no figure."), table)


class Comparison:
    """The runs and systems that were scored on one file of questions."""

    def __init__(self, runs: Sequence[Scores], choices: Choices, collection: Collection) -> None:
        self.runs, self.choices, self.answers = runs, choices, collection.answers
        self.measure, self.title = choices.measure, MEASURES[choices.measure].title
        self.settings = group_seeds(runs, choices.labels)
        self.trained, self.split = trained(self.settings), self.settings[0].first.split
        self.baselines = choose_baselines(self.settings, choices.baseline)
        first_model = next(filter(None, self.baselines.values())).overrides(is_model)
        self.crossings = []
        if not choices.levers:
            self.crossings = list(crossings(self.trained, first_model, self.measure))
        self.effects = {
            (setting, baseline): effect
            for setting, baseline in self.baselines.items()
            if baseline
            and baseline is not setting
            and (effect := against(setting, baseline, self.measure))
        }
        self.levers = self._compare_levers()

    def _compare_levers(self) -> LeverComparison | None:
        """Unasked, only where it says more than the table of effects."""
        asked = self.choices
        # What was asked for may be only among the runs on another file.
        baseline = asked.baseline if any(s.has(asked.baseline) for s in self.trained) else ()
        try:
            found = compare_levers(self.trained, asked.levers, self.measure, asked.margin, baseline)
        except SquadxlError:  # these are systems, or the levers differ only there
            return None
        sizes = {each.values[SIZE] for each in self.trained}
        several = len(found.levers) > 1 or len(sizes) > 1
        return found if asked.levers or (found.rankings and several) else None

    @cached_property
    def summary(self) -> list[Block]:
        blocks = list(self._scores())
        if len(self.settings) > 1:
            blocks += self._effects()
        if self.levers:
            blocks += self._levers(self.levers)
        if self.crossings:
            blocks += self._crossings()
        elif not self.choices.levers and {"model", "dropout"} <= set(differing_keys(self.trained)):
            blocks.append(
                Text(
                    "Dropout is not set against architecture. That needs two models, each with "
                    "dropout=none and one same dropout, on shared seeds and with the other named "
                    "keys equal. Add those runs, or leave out the runs that vary the other keys."
                )
            )
        return blocks

    def _scores(self) -> Iterator[Block]:
        scores, total = tables.score_table(self.settings), self.runs[0].metrics["total"]
        questions = "dev questions" if self.split == DEV else f"questions of {self.split}"
        yield Heading("Scores")
        yield Text(
            f"On {total:,.0f} {questions}: the mean over seeds, ± the standard deviation. "
            "Minutes are those of training and validation."
        )
        yield from (scores, Latex(scores))
        runs = [run for run in self.runs if not run.is_system]
        if len({tuple(map(run.machine.get, _HARDWARE)) for run in runs}) > 1:
            yield Text("The runs had unlike hardware or thread counts: do not compare the minutes.")
        if unnamed := unnamed_differences(self.settings):
            yield Text(f"These keys change along with the named ones: {', '.join(unnamed)}.")
        if any(len(setting.runs) == 1 for setting in self.trained):
            yield Text("With one seed, seed noise is unknown. Add seeds: -m seed=0,1,2.")
        if len(runs) < len(self.runs):
            yield Text(
                "A system is one fixed set of answers. Its intervals do not count how it would "
                "vary if it were trained again."
            )
        silent = [each.name for each in self.trained if each.always_abstains]
        if silent and MEASURES[self.measure].counts_abstaining:
            which = "All the runs" if len(silent) == len(self.trained) else "; ".join(silent)
            yield Text(
                f"{which} always or nearly always abstain, so {self.title} does not show how well "
                "they read. Compare them with --measure forced_f1."
            )
        if tests := sorted({name.removeprefix("tests/") for run in runs for name in run.tests}):
            yield Text(f"For a report on a test set, give --split with one of: {', '.join(tests)}.")

    def _effects(self) -> Iterator[Block]:
        names = dict.fromkeys(baseline.name for baseline in self.baselines.values() if baseline)
        yield Heading("Effects")
        which = "its baseline" if len(names) > 1 else "the baseline"
        yield Text(f"Each setting minus {which}: {'; '.join(names)}.")
        if any(len(each.bases) == 1 for each in self.settings):
            yield Text(
                "The model that a setting was fine-tuned from is paired with each of its seeds, "
                "so the interval does not count how that model would vary if it were trained again."
            )
        apart = [each.name for each in self.trained if each.first.init_from and not each.bases]
        if apart and any(not each.first.init_from for each in self.settings):
            yield Text(
                f"The base of {'; '.join(apart)} is not among these runs. To compare with it, "
                "give it at the path that init_from named."
            )
        yield Text(
            "Runs are paired by seed and by question. The 95% intervals count the seeds and the "
            f"sampling of {self.choices.cluster}s. The verdict is on {self.title}, corrected by "
            f'Holm\'s method for the number of rows. "Equivalent" means within {self._margin}.'
        )
        table = tables.effect_table(self.baselines, self.measure, self.choices.margin)
        yield from (table, Latex(table))

    def _levers(self, found: LeverComparison) -> Iterator[Block]:
        yield Heading("Levers")
        yield Text(
            f"The effects of {', '.join(found.levers)}, the largest first. Each is the mean over "
            "the pairs of settings that differ in that lever and no other."
        )
        if found.held:
            yield Text(f"These keys are held equal within each pair: {', '.join(found.held)}.")
        if found.ignored:
            yield Text(
                "These keys are ignored, as if tuned for each setting, so the effects include "
                f"theirs: {', '.join(found.ignored)}."
            )
        measured = {each.lever for ranking in found.rankings for each in ranking.effects}
        if missing := [lever for lever in found.levers if lever not in measured]:
            yield Text(
                f"There is no effect for {', '.join(missing)}: no two settings with a seed in "
                "common differ in that lever alone. Add such runs, or name fewer --levers."
            )
        if not found.rankings:
            return
        table = tables.lever_table(found)
        yield from (table, Latex(table))
        if "Data multiplier" in table.header:
            yield Text(
                "A data multiplier of 1.3 says that the effect is worth 1.3 times the training "
                "data. It takes the score to be linear in the logarithm of the size, and is "
                "extrapolated where it leads beyond the sizes that were run."
            )
        if (pairs := tables.pair_table(found)).rows:
            yield Heading("Which lever matters more", 3)
            yield Text(
                f"The size of the first effect minus that of the second, in {self.title}, whatever "
                f'their signs. "Equivalent" means within {self._margin}. Verdicts are corrected by '
                "Holm's method within each ranking."
            )
            yield from (pairs, Latex(pairs))

    def _crossings(self) -> Iterator[Block]:
        pairs = dict.fromkeys(each.pair for each in self.crossings)
        yield Heading("Dropout against architecture")
        yield Text(
            f"In {self.title}. Dropout is the change from dropout=none, as the mean over both "
            f"models. Architecture is {'; or '.join(pairs)}, as the mean with and without that "
            "dropout. Interaction is how much more dropout changes the first named. The difference "
            "in size ignores both signs, and is positive where dropout matters more. A star marks "
            "what differs from zero after Holm's correction over its column."
        )
        yield tables.crossing_table(self.crossings, self.measure, self.choices.margin)

    @property
    def _margin(self) -> str:
        return f"±{self.choices.margin:g} {MEASURES[self.measure].unit}"

    def plots(self, suffix: str) -> Iterator[Block]:
        from squadxl.report import plots  # Matplotlib takes a second to load

        settings, measure, title = self.trained, self.measure, self.title
        palette = Palette(next(iter(by_preference(settings, self.choices.baseline)), None))
        bars = [
            plots.Bar(pair[0].name, lever_between(*pair), effect)
            for pair, effect in self.effects.items()
        ]
        seeds, band = "Lines are means, and their range is that of the seeds.", self._margin
        drawn = {
            "effects": (
                f"Each setting minus its baseline. The band is {band}.",
                bars and plots.intervals({"": bars}, measure, palette, self.choices.margin),
            ),
            "levers": (
                f"The levers' effects, the largest first. The band is {band}.",
                self.levers
                and self.levers.rankings
                and plots.lever_intervals(self.levers, palette),
            ),
            "dropout-and-architecture": (
                "The dropout effect beside the architecture effect.",
                self.crossings and plots.crossing_intervals(self.crossings, measure, palette),
            ),
            "curves": (
                f"{title} on dev, in training. {seeds}",
                plots.learning_curves(settings, measure, palette),
            ),
            "rates": (
                f"{title} by dropout rate. {seeds}",
                plots.against_rate(settings, measure, palette),
            ),
            "sizes": (
                f"{title} by data size. {seeds}",
                plots.against_size(settings, measure, palette),
            ),
        }
        blocks: list[Block] = [
            Figure(name + suffix, caption, plot) for name, (caption, plot) in drawn.items() if plot
        ]
        if any(len(run.curve) == 1 for run in self.runs):
            blocks.append(
                Text(
                    "Runs that validated once have no learning curve. For one, train with "
                    "trainer.val_check_interval set to a part of the run."
                )
            )
        if blocks:
            yield from (Heading("Plots"), *blocks)

    def questions(self) -> Iterator[Block]:
        if self.levers and 0 < len(self.levers.ignored) <= _MOST_KEYS:
            yield Heading("Ignored keys")
            yield tables.key_table(self.trained, self.levers.ignored)
        yield Heading("Kinds of question")
        yield Text(f"{self.title}, as the mean over seeds. Lengths are in words.")
        for aspect in self.settings[0].first.slices:
            yield tables.slice_table(self.settings, aspect, self.measure)
        if candidates := [pair for pair in self.effects if pair[0].has(self.choices.compare)]:
            pair = max(candidates, key=lambda each: abs(self.effects[each].value))
            yield Heading("Disagreements")
            yield from disagreements(pair, self.answers, self.choices)
