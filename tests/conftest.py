import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from support.running import OWN_CONFIGS, tiny_run, train

from squadxl.data.demo import generate

os.environ["OMP_NUM_THREADS"] = "1"  # for child processes
os.environ["NO_PROXY"] = "127.0.0.1"
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "DO_NOT_TRACK": "true"}
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.pop("SQUADXL_CACHE", None)
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache")  # for the kernels
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if (mark := item.get_closest_marker("gpu")) is not None:
        needed = mark.args[0] if mark.args else 1
        if torch.cuda.device_count() < needed:
            pytest.skip(f"needs {needed} CUDA card(s); found {torch.cuda.device_count()}")


@pytest.fixture(autouse=True)
def _seeded_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(params=["kernels", "torch"])
def on_both_paths(request, monkeypatch):
    monkeypatch.setenv("SQUADXL_KERNELS", str(int(request.param == "kernels")))


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """A folder with train.json (72 questions) and dev.json (30)."""
    folder = tmp_path_factory.mktemp("files")
    for name, passages in (("train", 12), ("dev", 5)):
        (folder / f"{name}.json").write_text(json.dumps(generate(passages, name)))
    return folder


@pytest.fixture
def tiny(files):
    return tiny_run(files)


@pytest.fixture
def fickle(tiny):
    """The tiny run, with a user's own model that can be told to misbehave."""
    return [OWN_CONFIGS, *tiny, "model=fickle"]


@pytest.fixture(scope="session")
def run(files, tmp_path_factory):
    """A finished run that tests only read. It has learned enough to answer and to abstain."""
    folder = tmp_path_factory.mktemp("shared")
    length = ["trainer.max_steps=40", "optim.lr=0.01", f"data.dir={folder}"]
    return train(folder / "run", *tiny_run(files), *length)


@pytest.fixture
def server():
    """A web server on loopback. `replies[path]` lists (status, body, headers); the last repeats."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            web.requests.append(self.path)
            replies = web.replies.get(self.path, [(404, b"", {})])
            status, body, headers = replies.pop(0) if len(replies) > 1 else replies[0]
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    web = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    web.replies, web.requests, web.url = {}, [], f"http://127.0.0.1:{web.server_port}"
    threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
    yield web
    web.shutdown()
    web.server_close()
