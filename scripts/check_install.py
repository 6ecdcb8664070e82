"""Installs a built wheel, then the git URL, in a new environment, and uses each from elsewhere."""

import tempfile
import venv
from pathlib import Path

from environment import CONSTRAINTS, ROOT, program, run


def files_under(folder: Path) -> set[Path]:
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def try_out(environment: Path, folder: Path) -> None:
    folder.mkdir()
    before, squadxl = files_under(environment), program(environment, "squadxl")
    overrides = ["data=demo", "model=txl_small", "trainer.max_steps=20", "hydra.run.dir=run"]
    run(squadxl, "train", *overrides, cwd=folder)
    asked = ["--question", "Where does Ada live?", "--context", "Ada lives in Oslo."]
    run(
        program(environment, "python"),
        "-m",
        "squadxl.predict",
        "run",
        *asked,
        "--n-best",
        1,
        cwd=folder,
    )
    if written := files_under(environment) - before:
        raise SystemExit(f"squadxl wrote into its environment: {sorted(written)[:5]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        environment = scratch / "environment"
        venv.create(environment, with_pip=True)
        pip = [program(environment, "python"), "-m", "pip", "-q"]
        run(*pip, "wheel", "--no-deps", "--wheel-dir", scratch, ROOT)
        run(*pip, "install", "-c", CONSTRAINTS, *scratch.glob("*.whl"))
        try_out(environment, scratch / "from-wheel")
        run(*pip, "uninstall", "--yes", "squadxl")
        run(*pip, "install", "-c", CONSTRAINTS, f"git+{ROOT.as_uri()}")
        try_out(environment, scratch / "from-git")


if __name__ == "__main__":
    main()
