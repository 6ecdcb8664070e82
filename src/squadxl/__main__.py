"""`python -m squadxl` is the `squadxl` executable."""

from squadxl.cli import main

if __name__ == "__main__":
    main()
