"""One module for each file format. Each turns a file's content into `Record`s.

To add a format, write its module here, and a branch for it in `_records` of ../reading.py.
"""
