"""The study's effects at each data size, and which of each two is larger.

On 2%, verdicts rest on the new seeds alone, since the first five were seen before those were added.
"""

from scripts.experiments.design import NEW_SEEDS, SIZES
from scripts.experiments.study_tables import MEASURE, TITLES, comparison, kept
from squadxl.report import lever_table, pair_table
from squadxl.report.formats import Table
from squadxl.report.statistics.effects import SizeDifference
from squadxl.report.tables import with_interval

NEW, POOLED = "Nine new seeds", "All 14 seeds"
_Row = dict[str, str]


def _rows(table: Table, size: str | None = None) -> list[_Row]:
    rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
    return [row for row in rows if not size or row["At"] == TITLES[size]]


def _columns(rows: list[_Row], *names: str) -> list[list[str]]:
    return [list(names), *([row[name] for name in names] for row in rows)]


def _levers(size: str) -> list[_Row]:
    return _rows(lever_table(comparison(kept(*SIZES))), size)  # a multiplier needs both sizes


def replicated_levers() -> list[list[str]]:
    pooled = {row["Lever"]: row for row in _levers("2_percent")}
    rows = [
        pooled[new["Lever"]]
        | {NEW: new["Forced F1"], "Their verdict": new["Verdict"]}
        | {POOLED: pooled[new["Lever"]]["Forced F1"]}
        for new in _rows(lever_table(comparison(kept("2_percent", seeds=NEW_SEEDS))))
    ]
    columns = ("Lever", "Against", "Pairs", NEW, "Their verdict", POOLED)
    return _columns(rows, *columns, "Data multiplier", "Dev F1")


def replicated_pairs() -> list[list[str]]:
    (new,) = comparison(kept("2_percent", seeds=NEW_SEEDS)).rankings
    (pooled,) = comparison(kept("2_percent")).rankings
    effects = {each.name: each.effect for each in pooled.effects}
    rows = [["Lever", "Beside", NEW, "Their verdict", POOLED]]
    for pair in new.pairs:
        names = pair.first.name, pair.second.name
        on_new = with_interval(pair.difference, MEASURE)
        on_all = with_interval(SizeDifference(*(effects[name] for name in names)), MEASURE)
        rows.append([*names, on_new, pair.judgement.verdict, on_all])
    return rows


TABLES = {
    "levers_2_percent": replicated_levers,
    "pairs_2_percent": replicated_pairs,
    "levers_10_percent": lambda: _columns(
        _levers("10_percent"),
        *("Lever", "Against", "Pairs", "Forced F1", "Verdict", "Data multiplier", "Dev F1"),
    ),
    "pairs_10_percent": lambda: _columns(
        _rows(pair_table(comparison(kept("10_percent")))),
        *("Lever", "Beside", "Difference in size", "Verdict"),
    ),
    "word_levers": lambda: _columns(
        _rows(lever_table(comparison(kept("word")))),
        *("Lever", "Against", "Pairs", "Seeds", "Forced F1", "Verdict", "Dev F1"),
    ),
}
