"""From finished runs to statistics, tables and plots. It needs no torch.

`sources` reads runs and groups them into settings, `statistics` compares the settings, and `tables`
and `plots` show the results. `sections` puts those in order, and `formats` writes them out.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from squadxl.report.cli import main

if TYPE_CHECKING:
    from squadxl.report.sources.settings import load_settings
    from squadxl.report.statistics.levers import compare_levers
    from squadxl.report.tables import lever_table, pair_table, score_table

__all__ = ["compare_levers", "lever_table", "load_settings", "main", "pair_table", "score_table"]


def __getattr__(name: str) -> Any:
    """Imported when first used, so that --help does not wait for SciPy."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = {"load_settings": "sources.settings", "compare_levers": "statistics.levers"}
    return getattr(import_module(f"{__name__}.{modules.get(name, 'tables')}"), name)
