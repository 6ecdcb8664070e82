"""What a report says, in order."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from squadxl.errors import SquadxlError
from squadxl.report import tables
from squadxl.report.disagreements import disagreements
from squadxl.report.formats import Block, Heading, Plot, Table
from squadxl.report.measures import MEASURES
from squadxl.report.sources.finding import Collection
from squadxl.report.sources.scores import DEV, HASH_SHOWN, Scores
from squadxl.report.sources.settings import (
    SIZE,
    Setting,
    differing_keys,
    group_by,
    group_seeds,
    is_model,
    keys_of,
    trained,
)
from squadxl.report.statistics import pairing
from squadxl.report.statistics.levers import LeverComparison, check_levers, compare_levers

_HARDWARE = ("cpu", "threads", "gpu", "processes")


class Report:
    """A comparison for each file of questions. `options` are those of the command."""

    def __init__(self, found: Collection, options: Namespace) -> None:
        if found.runs:
            _check_options(options, group_seeds(found.runs, options.labels))
        self.left_out = found.left_out
        files = group_by(found.runs, lambda run: run.dev).values()
        self.comparisons = [Comparison(runs, options) for runs in files]

    def blocks(self, details: bool) -> Iterator[Block]:
        """Without `details`, only the tables that fit a terminal."""
        several = len(self.comparisons) > 1
        if several:
            on_dev = all(each.split == DEV for each in self.comparisons)
            yield (
                f"The runs have {len(self.comparisons)} "
                f"{'dev sets' if on_dev else 'files of questions'}, which are never compared. "
                "For one table, score the models on one file with squadxl evaluate --out."
            )
        for number, comparison in enumerate(self.comparisons, 1):
            if several:
                name = "Dev set" if comparison.split == DEV else f"On {comparison.split},"
                yield Heading(f"{name} {comparison.runs[0].dev[:HASH_SHOWN]}", 1)
            yield from comparison.summary
            if details:
                yield from comparison.plots(suffix=f"-{number}" if several else "")
                yield from comparison.questions()
        if self.left_out:
            table = Table(["Run", "Status", "Reason"], [list(run) for run in self.left_out])
            yield from (Heading("Runs left out"), "These count in no figure.", table)

    def csv_rows(self) -> list[dict[str, Any]]:
        rows = [row for each in self.comparisons for row in tables.run_rows(each.settings)]
        return rows + [
            {"run": r.name, "status": r.status, "reason": r.reason} for r in self.left_out
        ]


class Comparison:
    """The runs and systems that were scored on one file of questions."""

    def __init__(self, runs: Sequence[Scores], options: Namespace) -> None:
        self.runs, self.options, self.measure = runs, options, options.measure
        self.title = MEASURES[self.measure].title
        self.margin = f"±{options.margin:g} {MEASURES[self.measure].unit}"
        self.settings = group_seeds(runs, options.labels)
        self.trained, self.split = trained(self.settings), self.settings[0].first.split
        self.baselines = pairing.choose_baselines(self.settings, options.baseline)
        self.effects = {
            (setting, baseline): effect
            for setting, baseline in self.baselines.items()
            if baseline and baseline is not setting
            if (effect := pairing.difference(setting, baseline, self.measure))
        }
        self.levers, self.two_by_twos = self._compare_levers(), []
        if not options.levers:
            first = next(filter(None, self.baselines.values())).overrides(is_model)
            self.two_by_twos = list(pairing.two_by_twos(self.trained, first, self.measure))
        self.summary = [*self._scores(), *self._effects(), *self._levers(), *self._two_by_twos()]

    def _compare_levers(self) -> LeverComparison | None:
        """Unless they were asked for, only where they say more than the table of effects."""
        asked = self.options
        # What was asked for may be only among the runs on another file.
        baseline = asked.baseline if any(s.has(asked.baseline) for s in self.trained) else ()
        with suppress(SquadxlError):  # these are systems, or the levers differ only on that file
            found = compare_levers(self.trained, asked.levers, self.measure, asked.margin, baseline)
            several = len(found.levers) > 1 or SIZE in differing_keys(self.trained)
            return found if asked.levers or (found.rankings and several) else None
        return None

    def _scores(self) -> Iterator[Block]:
        questions = "dev questions" if self.split == DEV else f"questions of {self.split}"
        yield Heading("Scores")
        yield (
            f"On {self.runs[0].metrics['total']:,.0f} {questions}: the mean over seeds, ± the "
            "standard deviation. Minutes are those of training and validation."
        )
        yield tables.score_table(self.settings)
        runs = [run for run in self.runs if not run.is_system]
        if len({tuple(map(run.machine.get, _HARDWARE)) for run in runs}) > 1:
            yield "The runs had unlike hardware or thread counts: do not compare the minutes."
        named = self.settings[0].named_by
        if unnamed := [key for key in differing_keys(self.settings) if key not in named]:
            yield f"These keys change along with the named ones: {', '.join(unnamed)}."
        if any(len(setting.runs) == 1 for setting in self.trained):
            yield "With one seed, seed noise is unknown. Add seeds: -m seed=0,1,2."
        if len(runs) < len(self.runs):
            yield (
                "A system is one fixed set of answers. Its intervals do not count how it would "
                "vary if it were trained again."
            )
        silent = [each.name for each in self.trained if each.always_abstains]
        if silent and MEASURES[self.measure].counts_abstaining:
            which = "All the runs" if len(silent) == len(self.trained) else "; ".join(silent)
            yield (
                f"{which} always or nearly always abstain, so {self.title} does not show how well "
                "they read. Compare them with --measure forced_f1."
            )
        if tests := sorted({name.removeprefix("tests/") for run in runs for name in run.tests}):
            yield f"For a report on a test set, give --split with one of: {', '.join(tests)}."

    def _effects(self) -> Iterator[Block]:
        if len(self.settings) < 2:
            return
        names = dict.fromkeys(baseline.name for baseline in self.baselines.values() if baseline)
        yield Heading("Effects")
        which = "its baseline" if len(names) > 1 else "the baseline"
        yield f"Each setting minus {which}: {'; '.join(names)}."
        if any(len(each.bases) == 1 for each in self.settings):
            yield (
                "The model that a setting was fine-tuned from is paired with each of its seeds, "
                "so the interval does not count how that model would vary if it were trained again."
            )
        apart = [each.name for each in self.trained if each.first.init_from and not each.bases]
        if apart and any(not each.first.init_from for each in self.settings):
            yield (
                f"The base of {'; '.join(apart)} is not among these runs. To compare with it, "
                "give its folder too."
            )
        yield (
            "Runs are paired by seed and by question. The 95% intervals count the seeds and the "
            f"sampling of {self.options.cluster}s. The verdict is on {self.title}, corrected by "
            f'Holm\'s method for the number of rows. "Equivalent" means within {self.margin}.'
        )
        yield tables.effect_table(self.baselines, self.measure, self.options.margin)

    def _levers(self) -> Iterator[Block]:
        if (found := self.levers) is None:
            return
        yield Heading("Levers")
        yield (
            f"The effects of {', '.join(found.levers)}, the largest first. Each is the mean over "
            "the pairs of settings that differ in that lever and no other."
        )
        if found.held:
            yield f"These keys are held equal within each pair: {', '.join(found.held)}."
        if found.ignored:
            yield (
                "These keys are ignored, as if tuned for each setting, so the effects include "
                f"theirs: {', '.join(found.ignored)}."
            )
        measured = {each.lever for ranking in found.rankings for each in ranking.effects}
        if missing := [lever for lever in found.levers if lever not in measured]:
            yield (
                f"There is no effect for {', '.join(missing)}: no two settings with a seed in "
                "common differ in that lever alone. Add such runs, or name fewer --levers."
            )
        if (table := tables.lever_table(found)).rows:
            yield table
        if "Data multiplier" in table.header:
            yield (
                "A data multiplier of 1.3 says that the effect is worth 1.3 times the training "
                "data. It takes the score to be linear in the logarithm of the size, and is "
                "extrapolated where it leads beyond the sizes that were run."
            )
        if (pairs := tables.pair_table(found)).rows:
            yield Heading("Which lever matters more", 3)
            yield (
                f"The size of the first effect minus that of the second, in {self.title}, whatever "
                f'their signs. "Equivalent" means within {self.margin}. Verdicts are corrected by '
                "Holm's method within each ranking."
            )
            yield pairs

    def _two_by_twos(self) -> Iterator[Block]:
        if models := dict.fromkeys(each.models for each in self.two_by_twos):
            yield Heading("Dropout against architecture")
            yield (
                f"In {self.title}. Dropout is the change from dropout=none, as the mean over both "
                f"models. Architecture is {'; or '.join(models)}, as the mean with and without "
                "that dropout. Interaction is how much more dropout changes the first named. The "
                "difference in size ignores both signs, and is positive where dropout matters "
                "more. A star marks what differs from zero after Holm's correction over its column."
            )
            yield tables.two_by_two_table(self.two_by_twos, self.measure, self.options.margin)
        elif not self.options.levers and {"model", "dropout"} <= set(differing_keys(self.trained)):
            yield (
                "Dropout is not set against architecture. That needs two models, each with "
                "dropout=none and one same dropout, on shared seeds and with the other named "
                "keys equal. Add those runs, or leave out the runs that vary the other keys."
            )

    def plots(self, suffix: str) -> Iterator[Block]:
        """`suffix` ends the names of their files."""
        from squadxl.report import plots  # Matplotlib takes a second to load
        from squadxl.report.plots import Bar, lever_between

        baseline = next(iter(pairing.by_preference(self.trained, self.options.baseline)), None)
        draw = plots.Plotter(self.measure, self.options.margin, baseline)
        effects = [Bar(s.name, lever_between(s, b), each) for (s, b), each in self.effects.items()]
        two_by_twos = {
            each.name: [
                Bar("dropout", "dropout", each.dropout),
                Bar(each.models, "model", each.architecture),
            ]
            for each in self.two_by_twos
        }
        band = f"The band is {self.margin}."
        seeds = "Lines are means, and their range is that of the seeds."
        blocks: list[Block] = []

        def add(name: str, caption: str, figure: Any) -> None:
            if figure is not None:
                blocks.append(Plot(name + suffix, caption, *plots.save(figure)))

        with plots.style():
            add(
                "effects", f"Each setting minus its baseline. {band}", draw.intervals({"": effects})
            )
            if self.levers:
                add("levers", f"The levers' effects. {band}", draw.levers(self.levers))
            add("dropout-and-architecture", f"Both effects. {band}", draw.intervals(two_by_twos))
            add("curves", f"Learning curves. {seeds}", draw.learning_curves(self.trained))
            add("rates", f"{self.title} by dropout rate. {seeds}", draw.against_rate(self.trained))
            add("sizes", f"{self.title} by data size. {seeds}", draw.against_size(self.trained))
        if any(len(run.curve) == 1 for run in self.runs):
            blocks.append(
                "Runs that validated once have no learning curve. For one, train with "
                "trainer.val_check_interval set to a part of the run."
            )
        if blocks:
            yield from (Heading("Plots"), *blocks)

    def questions(self) -> Iterator[Block]:
        """The scores by kind of question, and the disagreements of the largest effect."""
        yield Heading("Kinds of question")
        yield f"{self.title}, as the mean over seeds. Lengths are in words."
        for aspect in self.settings[0].first.slices:
            yield tables.slice_table(self.settings, aspect, self.measure)
        if candidates := [match for match in self.effects if match[0].has(self.options.compare)]:
            largest = max(candidates, key=lambda each: abs(self.effects[each].value))
            yield Heading("Disagreements")
            yield from disagreements(largest, self.options)


def _check_options(options: Namespace, settings: Sequence[Setting]) -> None:
    wishes = [("--baseline", options.baseline), ("--compare", options.compare)]
    for flag, wish in wishes + [("--label", label.split()) for label in options.labels]:
        if not (matching := [setting for setting in settings if setting.has(wish)]):
            raise SquadxlError(
                f"No setting matches {flag} {' '.join(wish)}. "
                f"Give keys and values such as: {settings[-1].plain_name}"
            )
        named = {key for each in matching for key in each.name_keys() or ["model"]}
        if flag == "--label" and named.isdisjoint(keys_of(wish)):
            raise SquadxlError(
                f"--label {' '.join(wish)} is in no setting's name. "
                f"Label the keys that tell them apart: {', '.join(sorted(named))}."
            )
    for name, same in group_by(settings, lambda each: each.name).items():
        if len({each.plain_name for each in same}) > 1:
            raise SquadxlError(
                f"{same[0].plain_name} and {same[1].plain_name} would both be called {name}. "
                "Give them different labels."
            )
    check_levers(settings, options.levers)
