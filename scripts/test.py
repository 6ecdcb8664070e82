"""Sets up .venv, then runs the linters, the site's build and the tests. Arguments go to pytest."""

import sys

from environment import program, run, set_up

if __name__ == "__main__":
    environment = set_up()
    run(program(environment, "ruff"), "check", ".")
    run(program(environment, "ruff"), "format", "--check", ".")
    run(program(environment, "mypy"))
    run(program(environment, "lint-imports"))
    run(program(environment, "mkdocs"), "build", "--strict")
    run(program(environment, "pytest"), "-q", "-n", "2", "--dist", "worksteal", *sys.argv[1:])
