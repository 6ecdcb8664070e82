"""The official SQuAD 2.0 files, our split of their dev set, and published test sets."""

from pathlib import Path

import ujson

from squadxl.data.download import Remote, download
from squadxl.errors import SquadxlError
from squadxl.files.atomic import write_text

_SITE = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
TRAIN = Remote(
    f"{_SITE}/train-v2.0.json",
    "sha256:68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
)
DEV = Remote(
    f"{_SITE}/dev-v2.0.json",
    "sha256:80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
)

# SQuAD-shifts (Miller et al. 2020): questions collected as SQuAD's were, on other text.
_SHIFTS = "https://raw.githubusercontent.com/modestyachts/squadshifts-website/master/datasets"
TEST_SETS = {
    "new_wiki": Remote(
        f"{_SHIFTS}/new_wiki_v1.0.json",
        "sha256:1d50a0ca4cdab88d038b52ea8a2d0510af6038d7f41a0a256b9659237769d0ee",
    ),
    "reddit": Remote(
        f"{_SHIFTS}/reddit_v1.0.json",
        "sha256:b4ac346dbf1816fdec80fdcf91d06a4b754fa51e47960fa8614a94f37ea42a4b",
    ),
    "amazon": Remote(
        f"{_SHIFTS}/amazon_reviews_v1.0.json",
        "sha256:9db7bdee84a91f0fb80b9e74f365042fbbb217cb8e0a7e73bb071245472589b6",
    ),
}

# The half on which Stanford's CS224N reports. The other 19 articles are our test set.
DEV_ARTICLES = frozenset(
    {
        "1973_oil_crisis",
        "Computational_complexity_theory",
        "European_Union_law",
        "Force",
        "French_and_Indian_War",
        "Harvard_University",
        "Huguenot",
        "Immune_system",
        "Imperialism",
        "Islamism",
        "Normans",
        "Packet_switching",
        "Scottish_Parliament",
        "Steam_engine",
        "Warsaw",
        "Yuan_dynasty",
    }
)
_HINT = "or give your own files with data.train= and data.dev=, or try data=demo"


def squad_files(data_dir: Path, *, split_dev: bool) -> dict[str, Path]:
    train = download(TRAIN, data_dir, f"with {DEV.name} from the same place beside it, {_HINT}")
    dev = download(DEV, data_dir, _HINT)
    if not split_dev:
        return {"train": train, "dev": dev}
    halves = {"dev": data_dir / "dev-half.json", "test": data_dir / "test-half.json"}
    for split, path in halves.items():
        if not path.exists():
            whole = ujson.loads(dev.read_bytes())
            kept = [a for a in whole["data"] if (a["title"] in DEV_ARTICLES) == (split == "dev")]
            write_text(path, ujson.dumps({**whole, "data": kept}))
    return {"train": train, **halves}


def published_test_file(name: str, data_dir: Path) -> Path:
    if name not in TEST_SETS:
        raise SquadxlError(
            f"The test set {name} has no file. Give +data.tests.{name}=FILE, "
            f"or name one that can be downloaded: {', '.join(TEST_SETS)}."
        )
    return download(TEST_SETS[name], data_dir, f"or give a copy with +data.tests.{name}=FILE")
