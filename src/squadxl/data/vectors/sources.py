"""Finding the word vectors that a config names, and downloading them if need be."""

import re
import zipfile
from importlib.util import find_spec
from pathlib import Path

from squadxl.data.download import Remote, download
from squadxl.data.text.languages import ENGLISH
from squadxl.data.vectors.files import read_vectors
from squadxl.data.vectors.table import WordVectors
from squadxl.errors import SquadxlError
from squadxl.files.atomic import atomic_folder
from squadxl.files.cache import file_lock

SPACY_MODEL = "en_core_web_lg"
SPACY = Remote(
    "https://github.com/explosion/spacy-models/releases/download/"
    "en_core_web_lg-3.8.0/en_core_web_lg-3.8.0-py3-none-any.whl",
    "sha256:293e9547a655b25499198ab15a525b05b9407a75f10255e405e8c3854329ab63",
)
GLOVE = Remote(
    "https://nlp.stanford.edu/data/glove.840B.300d.zip", "md5:2ffafcc9f9ae46fc8c95f32372976137"
)
_HINT = "or set vectors.path= to a spaCy model's folder or a text file, or use vectors=random"


def find_vectors(
    kind: str, path: Path | None, random_width: int, data_dir: Path, cache_dir: Path
) -> WordVectors:
    if path is None and kind == "random":
        return WordVectors.random(random_width)
    if path is None and kind == "glove":
        path = download(GLOVE, data_dir, _HINT)
    vectors = read_vectors(path or local_spacy_model(data_dir) or _fetch_spacy(data_dir), cache_dir)
    if vectors.is_rounded:  # each row has its own scale, so they cannot be centred again
        raise SquadxlError(
            f"{path} is a compact export, whose vectors suit only its own model. "
            "Fine-tune it with init_from=, or give the full vectors."
        )
    return vectors


def vectors_language(kind: str, path: Path | None) -> str | None:
    """That of the stock vectors, or of a spaCy model. Other files do not say."""
    if path is None:
        return ENGLISH if kind in ("spacy", "glove") else None
    for pattern in ("meta.json", "*/meta.json"):
        for meta in path.glob(pattern):
            if found := re.search(rb'"lang": ?"(\w+)"', meta.read_bytes()):
                return found[1].decode()
    return None


def places_to_look(recorded: list[Path]) -> list[Path]:
    """Those of a model's recorded places that exist, then where a download would lie."""
    places = [*recorded, local_spacy_model(Path("data"))]
    return [place for place in dict.fromkeys(places) if place and place.exists()]


def local_spacy_model(data_dir: Path) -> Path | None:
    """The installed package, which is located but not imported, or an earlier download."""
    if (spec := find_spec(SPACY_MODEL)) and spec.origin:
        return Path(spec.origin).parent
    return data_dir / SPACY_MODEL if (data_dir / SPACY_MODEL).exists() else None


def _fetch_spacy(data_dir: Path) -> Path:
    folder = data_dir / SPACY_MODEL
    with file_lock(folder):
        if not folder.exists():
            wheel = download(SPACY, data_dir, _HINT)
            with zipfile.ZipFile(wheel) as archive, atomic_folder(folder) as partial:
                archive.extractall(partial, [n for n in archive.namelist() if "/vocab/" in n])
    return folder
