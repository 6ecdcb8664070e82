"""`python -m squadxl.augment` hands over to `squadxl augment`, which is in squadxl/preview.py."""

import runpy
import sys

if __name__ == "__main__":
    sys.argv.insert(1, "augment")
    runpy.run_module("squadxl", run_name="__main__")
