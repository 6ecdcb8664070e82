"""Downloads that go on where they broke off, and take their name only once whole and checked."""

import os
import re
import time
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import requests
from tqdm import tqdm

from squadxl.errors import SquadxlError
from squadxl.files.atomic import explain_write_errors, file_digest
from squadxl.files.cache import file_lock

_ATTEMPTS = 3
_PAUSE_SECONDS = 0.5
_CONNECT_SECONDS, _READ_SECONDS = 3, 30


class Remote(NamedTuple):
    url: str
    checksum: str  # "algorithm:digest"

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1]


class _Failed(Exception):
    def __init__(self, cause: str, *, worth_retrying: bool = True) -> None:
        super().__init__(cause)
        self.worth_retrying = worth_retrying


def download(remote: Remote, folder: Path, hint: str) -> Path:
    """The file's path in `folder`. `hint` ends the message of a failure."""
    path = folder / remote.name
    algorithm, expected = remote.checksum.split(":")
    if not path.exists():
        with file_lock(path):
            if not path.exists():
                return _fetch_with_retries(remote, path, hint)
    if file_digest(path, algorithm) != expected:
        raise SquadxlError(
            f"{path} is not the published file: its checksum differs. "
            f"Move it away to download it again, {hint}."
        )
    return path


def _fetch_with_retries(remote: Remote, path: Path, hint: str) -> Path:
    """A try that gets further than any before it is not counted as a failure."""
    part = path.with_name(f"{path.name}.part")
    failures, furthest = 0, _size(part)
    while True:
        try:
            with explain_write_errors(path):
                _fetch(remote, part)
                return part.replace(path)
        except _Failed as failure:
            size = _size(part)
            if size <= furthest:
                failures += 1
            furthest = max(size, furthest)
            if not size:
                part.unlink(missing_ok=True)
            if failures == _ATTEMPTS or not failure.worth_retrying:
                kept = f" The same command goes on after byte {size:,}." if size else ""
                raise SquadxlError(
                    f"Cannot download {remote.url}: {failure}.{kept}\n"
                    f"Put that file at {path.absolute()}, {hint}."
                ) from failure
        time.sleep(_PAUSE_SECONDS * failures)


def _fetch(remote: Remote, part: Path) -> None:
    """Add what `part` lacks."""
    have = _size(part)
    # A range counts the bytes as sent, so the rest must not come packed.
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"} if have else {}
    timeout = (_CONNECT_SECONDS, _READ_SECONDS)
    try:
        with requests.get(remote.url, headers=headers, stream=True, timeout=timeout) as response:
            status = response.status_code
            if response.ok:
                _receive(response, part, have if status == HTTPStatus.PARTIAL_CONTENT else 0)
            elif not (have and status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE):
                transient = status >= 500 or status in (408, 429)
                raise _Failed(f"the server answered {status}", worth_retrying=transient)
    except requests.ConnectTimeout as error:
        # A host has several addresses, and each has had its wait already.
        raise _Failed("there is no connection", worth_retrying=False) from error
    except requests.exceptions.SSLError as error:
        if found := re.search(r"certificate verify failed: ([^(]+?)\.? \(", str(error)):
            raise _Failed(
                f"the server's TLS certificate was refused ({found[1]}). Check this machine's "
                "clock; behind a proxy that inspects traffic, set REQUESTS_CA_BUNDLE to a file "
                "with its CA certificate",
                worth_retrying=False,
            ) from error
        raise _Failed("TLS failed. Check HTTPS_PROXY and REQUESTS_CA_BUNDLE") from error
    except requests.ConnectionError as error:
        raise _Failed("there is no connection") from error
    except requests.RequestException as error:
        raise _Failed("the transfer broke off") from error
    except OSError as error:
        if "TLS CA certificate" not in str(error):  # requests has no type for this one
            raise
        raise _Failed(f"{error}. Correct REQUESTS_CA_BUNDLE", worth_retrying=False) from error
    algorithm, expected = remote.checksum.split(":")
    if file_digest(part, algorithm) != expected:
        part.unlink()
        raise _Failed("what arrived has the wrong checksum")


def _receive(response: requests.Response, part: Path, start: int) -> None:
    length = int(response.headers.get("Content-Length", 0))
    total = start + length if length and "Content-Encoding" not in response.headers else None
    with (
        part.open("ab" if start else "wb") as file,
        tqdm(desc=part.stem, initial=start, total=total, unit="B", unit_scale=True) as bar,
    ):
        for chunk in response.iter_content(1 << 16):
            bar.update(file.write(chunk))
        file.flush()
        os.fsync(file.fileno())


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
