import pytest
from support.encoders import KINDS, MAX_PIECES, write_encoder
from support.running import merged


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """A folder with a bare encoder of each kind, and two that have a head."""
    folder = tmp_path_factory.mktemp("encoders")
    for kind in KINDS:
        write_encoder(folder / kind, kind)
    write_encoder(folder / "answers", "distilbert", head="answers")
    write_encoder(folder / "abstains", "roberta", head="abstains")
    return folder


@pytest.fixture
def plain(tiny):
    """The tiny run's data and length alone. Nothing may be downloaded for it."""
    kept = [each for each in tiny if not each.startswith(("model", "vectors"))]
    return [*kept, "data.dir=/dev/null/none", "data.cache_dir=cache"]


@pytest.fixture
def tuning(plain, encoders):
    """Its contexts take several windows."""
    model = ["model=pretrained", f"model.name={encoders / 'bert'}", f"model.window={MAX_PIECES}"]
    return merged([*plain, *model, "optim.lr=0.01"])
