"""Every download here goes to a server on loopback."""

import hashlib
import json
import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.building import settings_of
from support.running import free_port, merged, read, refusal, train
from support.spacy_model import write_spacy_model
from support.vector_file import write_vector_file

from squadxl import Reader, SquadxlError
from squadxl.data import download as downloading
from squadxl.data import squad
from squadxl.data.demo import generate
from squadxl.data.download import Remote, download
from squadxl.data.vectors import sources as vector_sources
from squadxl.inference.loading import open_checkpoint, recover_vectors
from squadxl.runs import migrations
from squadxl.training.inputs import prepare

BODY = b"x" * 5000
STEP = 1 << 17
LONG = hashlib.shake_128().digest(5 * STEP + 99)
OK = (200, BODY, {})
DATA = Path("data")


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(downloading, "_PAUSE_SECONDS", 0)


def offer(server, name, body=BODY, replies=None):
    server.replies[f"/{name}"] = replies or [(200, body, {})]
    return Remote(f"{server.url}/{name}", f"sha256:{hashlib.sha256(body).hexdigest()}")


@pytest.mark.parametrize(
    "first",
    [
        (503, b"", {}),
        (200, BODY[:99], {"Content-Length": 5000}),
        (200, b"a login page", {}),
        (302, b"", {"Location": "/file"}),
    ],
)
def test_a_download_survives_a_bad_first_try_and_happens_once(server, first):
    remote = offer(server, "file", replies=[first, OK])
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda _: download(remote, DATA, ""), range(3)))
    assert [path.read_bytes() for path in paths] == [BODY] * 3
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((404, b"", {}), "404"),
        ((200, b"other", {}), "checksum"),
        ((200, b"x", {"Content-Length": 9}), "broke off"),
    ],
)
def test_a_failure_leaves_no_file(server, reply, said):
    with pytest.raises(SquadxlError, match=said):
        download(offer(server, "file", replies=[reply]), DATA, "")
    assert [path for path in DATA.iterdir() if path.suffix not in (".lock", ".part")] == []


@pytest.fixture
def flaky(server):
    """Serves LONG by ranges, and breaks off after each of `cuts` bytes, then no more."""

    def get(self):
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.ranges else 0
        server.requests.append(first)
        self.send_response(416 if first >= len(LONG) else 206 if first else 200)
        self.send_header("Content-Length", str(len(LONG[first:])))
        self.end_headers()
        self.wfile.write(LONG[first:][: server.cuts.pop(0) if server.cuts else None])

    server.RequestHandlerClass.do_GET, server.cuts, server.ranges = get, [], True
    return offer(server, "file", LONG)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_download_goes_on_where_it_broke_off(server, flaky, ranges):
    server.ranges, server.cuts = ranges, [STEP] * (5 if ranges else 2)
    assert download(flaky, DATA, "").read_bytes() == LONG
    assert server.requests == ([STEP * n for n in range(6)] if ranges else [0, 0, 0])
    assert not list(DATA.glob("*.part"))


def test_the_next_command_goes_on_too(server, flaky):
    server.cuts = [STEP, 0, 0, 0]
    with pytest.raises(SquadxlError, match=f"after byte {STEP:,}"):
        download(flaky, DATA, "")
    assert download(flaky, DATA, "").read_bytes() == LONG
    assert server.requests == [0] + [STEP] * 4


@pytest.mark.parametrize(
    ("part", "asked"), [(LONG, [len(LONG)]), (b"junk", [4, 0])], ids=["whole", "wrong"]
)
def test_what_an_earlier_command_left_is_checked(server, flaky, part, asked):
    DATA.mkdir()
    (DATA / "file.part").write_bytes(part)
    assert download(flaky, DATA, "").read_bytes() == LONG
    assert server.requests == asked


def test_a_wrong_file_in_place_is_named_and_kept(server):
    DATA.mkdir()
    (DATA / "file").write_text("mine")
    with pytest.raises(SquadxlError, match="not the published file"):
        download(offer(server, "file"), DATA, "")
    assert (DATA / "file").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_bad_certificate_is_named_with_a_remedy_that_works(server, monkeypatch):
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -days 1 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("ca.pem", "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    remote = offer(server, "file")
    with pytest.raises(SquadxlError, match=r"refused \(self.signed certificate\).*REQUESTS_CA_"):
        download(remote, DATA, "")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "absent.pem")
    with pytest.raises(SquadxlError, match=r"absent\.pem\. Correct REQUESTS_CA_BUNDLE"):
        download(remote, DATA, "")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
    assert download(remote, DATA, "").read_bytes() == BODY


def test_without_a_network_the_hint_are_named(monkeypatch, capsys):
    nowhere = f"http://127.0.0.1:{free_port()}/train-v2.0.json"
    monkeypatch.setattr(squad, "TRAIN", squad.TRAIN._replace(url=nowhere))
    message = refusal(capsys, train, "run")
    for way in ("data/train-v2.0.json", "dev-v2.0.json", "data.train=", "data.dev=", "data=demo"):
        assert way in message


@pytest.mark.parametrize(
    ("source", "dev", "test"), [("squad", 12, 18), ("squad_full_dev", 30, None)]
)
def test_the_official_dev_set_is_halved_by_article(server, monkeypatch, tiny, source, dev, test):
    articles = [
        generate(n, t)["data"][0] | {"title": t} for n, t in ((2, "Normans"), (3, "Oxygen"))
    ]
    for name, content in (("TRAIN", generate(3, "train")), ("DEV", {"data": articles})):
        monkeypatch.setattr(squad, name, offer(server, name, json.dumps(content).encode()))
    run = train("run", *tiny, f"data={source}", "data.train=null", "data.dev=null")
    assert read(run / "metrics.json")["total"] == dev
    assert (read(run / "test/metrics.json")["total"] if (run / "test").exists() else None) == test


def test_vectors_are_downloaded(server, monkeypatch):
    write_spacy_model(Path("wheel"))
    wheel = Path(shutil.make_archive("model", "zip", "wheel")).read_bytes()
    monkeypatch.setattr(vector_sources, "find_spec", lambda _: None)
    monkeypatch.setattr(vector_sources, "SPACY", offer(server, "model.whl", wheel))
    monkeypatch.setattr(vector_sources, "GLOVE", offer(server, "glove.txt", b"Ada 5 6\n"))
    for kind, expected in [("spacy", [1, 2]), ("glove", [5, 6])] * 2:
        vectors = vector_sources.find_vectors(kind, None, 1, DATA, DATA)
        assert vectors.table[vectors.rows["Ada"]].tolist() == expected
    assert len(server.requests) == 2


def test_a_run_on_downloaded_vectors_outlives_the_cache(server, monkeypatch, tiny, files):
    body = write_vector_file("published", files).read_bytes()
    monkeypatch.setattr(vector_sources, "GLOVE", offer(server, "glove.txt", body))
    run = train("run", *tiny, "vectors=glove", "trainer.max_steps=1")
    expected = Reader.load(run).answer("Who?", "Ada lives here.")
    used = open_checkpoint(run, ()).metadata.vectors
    entry = Path(used.places[0])
    for content in (b"junk", (entry / "vectors.npy").read_bytes()[:-400] + bytes(400)):
        (entry / "vectors.npy").write_bytes(content)
        assert Reader.load(run).answer("Who?", "Ada lives here.") == expected
    shutil.rmtree(DATA / "cache")
    assert Reader.load(run).answer("Who?", "Ada lives here.") == expected

    shutil.rmtree(DATA / "cache")
    monkeypatch.chdir(run)
    stored = {"format_version": 1, "blueprint": {"max_question_tokens": 50}}
    monkeypatch.setattr(migrations, "_GLOVE", "glove.txt")
    migrations.migrate("export", stored | {"vectors": (known := {"places": [str(entry)]})}, run)
    as_in_format_1 = used.model_copy(update=known)
    assert used.matches(recover_vectors(as_in_format_1, run, None))


@pytest.mark.parametrize("asked", ["+data.tests=[reddit]", "+data.tests.reddit=null"])
def test_a_published_test_set_is_downloaded_by_name(server, monkeypatch, tiny, asked):
    remote = offer(server, "reddit.json", json.dumps(generate(2, "reddit")).encode())
    monkeypatch.setitem(squad.TEST_SETS, "reddit", remote)
    described = prepare(settings_of(*merged([*tiny, asked]))).describe()["data"]["tests/reddit"]
    assert f"sha256:{described['sha256']}" == remote.checksum
