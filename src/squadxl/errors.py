"""What squadxl tells its user: the error for what they can put right, and the log."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SquadxlError(Exception):
    """A fault in the input or the machine. Its message names the cause and the remedy."""


class _StderrHandler(logging.Handler):
    """Stdout holds results. Stderr is looked up each time, since notebooks and tests replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr, flush=True)


log = logging.getLogger("squadxl")
log.addHandler(_StderrHandler())
log.setLevel(log.level or logging.INFO)
log.propagate = False  # or a program's own handler would print each message again


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with a message and a non-zero status, where a traceback would not help."""
    try:
        yield
    except BrokenPipeError:  # as under `| head`
        sys.stdout = None  # or Python would complain as it flushes
        raise SystemExit(141) from None
    except (SquadxlError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def quote(value: object, limit: int = 60) -> str:
    """A user's value on one short line."""
    text = repr(value)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def first_few(values: Iterable[object], count: int = 3) -> str:
    listed = list(values)
    return ", ".join(map(quote, listed[:count])) + (", ..." if len(listed) > count else "")


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
