"""From a file, in any layout, to examples. `reading.py` picks the layout's module."""
