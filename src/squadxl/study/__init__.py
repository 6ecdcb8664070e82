"""From finished runs to statistics, tables and plots. It needs no torch."""
