"""Makes .venv and installs the project in it. `python scripts/environment.py` does only that."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "constraints.txt"


def run(*command: object, cwd: Path = ROOT) -> None:
    """Run a command, and end with its status if it fails."""
    words = [str(word) for word in command]
    print("+", *words, file=sys.stderr, flush=True)
    process = subprocess.Popen(words, cwd=cwd)
    while process.poll() is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            continue  # the command got it too, and may be saving its work
    if process.returncode:
        raise SystemExit(process.returncode)


def program(environment: Path, name: str) -> Path:
    return environment / (f"Scripts/{name}.exe" if os.name == "nt" else f"bin/{name}")


def set_up() -> Path:
    """Returns the environment's folder. Installing is skipped when nothing has changed."""
    if not (3, 11) <= sys.version_info < (3, 14):
        raise SystemExit(f"squadxl needs Python 3.11 to 3.13; this is {sys.version.split()[0]}.")
    environment = ROOT / ".venv"
    wanted = (ROOT / "pyproject.toml").read_bytes() + CONSTRAINTS.read_bytes() + bytes(ROOT)
    stamp = environment / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not stamp.exists():
        if not program(environment, "pip").exists():
            venv.create(environment, with_pip=True, symlinks=os.name != "nt")
        print("Installing into .venv; the first time takes a few minutes.", file=sys.stderr)
        python = program(environment, "python")
        run(python, "-m", "pip", "install", "-q", "-c", CONSTRAINTS, "-e", ".[dev]")
        for earlier in environment.glob("installed-*"):
            earlier.unlink()
        stamp.touch()
    return environment


if __name__ == "__main__":
    set_up()
