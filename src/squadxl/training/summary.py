"""What is printed when a run or a sweep ends."""

from typing import Any

from squadxl.runs.folder import RunFolder

_COLUMNS = {"EM": "exact", "F1": "f1", "AvNA": "AvNA", "forced F1": "forced_f1", "NLL": "nll"}


def run_summary(run: RunFolder) -> str:
    metrics, record = run.metrics(), run.record()
    shown = {**_COLUMNS, "answerable F1": "HasAns_f1"}
    scores = "  ".join(f"{label} {_figure(metrics.get(key))}" for label, key in shown.items())
    lines = [
        f"Dev, {metrics['total']:,} questions: {scores}",
        f"Trained on {record['examples']:,} examples in {record['seconds'] / 60:.1f} minutes; "
        f"the best checkpoint is from update {record['best_update']:,} of {record['updates']:,}.",
        f"Run folder: {run.path}",
    ]
    return "\n".join(lines)


def sweep_table(runs: list[RunFolder]) -> str:
    rows = [["job", "status", *_COLUMNS, ""]]
    for run in runs:
        status = run.status()
        metrics = run.metrics() if status == "finished" else {}
        scores = [_figure(metrics.get(key)) for key in _COLUMNS.values()]
        rows.append([run.path.name, str(status), *scores, run.record().get("message", "")])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _figure(value: Any) -> str:
    return "-" if value is None else f"{value:.2f}"
