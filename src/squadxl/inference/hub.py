"""`hf:NAME`: someone's trained question-answering model, opened as a checkpoint of ours."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from squadxl.batch import Spelled
from squadxl.data.lengths import LEAST_ANSWER_LIMIT
from squadxl.errors import SquadxlError, log
from squadxl.models.hugging_face import read_encoder, read_weights
from squadxl.runs.checkpoint import NO_VECTORS, Checkpoint, CheckpointMetadata, VectorsUsed
from squadxl.runs.folder import HUB, RunFolder, is_export, is_hub_model
from squadxl.runs.model_config import ModelConfig
from squadxl.runs.recipe import CONFIG_DIR, NO_DROPOUT

# Each question fits each passage in kind, and none has an answer in any.
_PASSAGES = (
    "The bridge over the river Aln was finished in 1902, and is made of steel. It carries a road.",
    "Mira Holt opened her bakery in Leeds in 1988. It now has 12 staff, and sells bread and cakes.",
    "Copper melts at 1,085 degrees. It has been mined in Chile since 1820, and is used for wire.",
)
_QUESTIONS = (
    "When did the museum close?",
    "Who won the chess tournament?",
    "How many moons has the planet?",
    "Where was the treaty signed?",
)
_ABSTAINS: dict[str, bool] = {}  # by revision


def open_hub_model(reference: str) -> Checkpoint:
    """`reference` is a folder, a name on the hub, or NAME@REVISION."""
    name, revision = _split(reference)
    check_encoder_name(name)
    encoder = read_encoder(name, revision)
    with torch.random.fork_rng(devices=[]):
        weights, has_head = read_weights(name, revision)
    if not has_head:
        raise SquadxlError(
            f"{name} was not trained to answer questions. "
            f"Train it: squadxl train model=pretrained model.name={name}"
        )
    model, data = _preset("model/pretrained"), _preset("config")["data"]
    model |= {"name": name, "revision": revision}
    model["window"] = min(model["window"], encoder.max_pieces)
    architecture = ModelConfig(
        model=model,
        embedding=_preset("embedding/pieces"),
        dropout={"_target_": NO_DROPOUT},
        max_context_tokens=data["max_context_tokens"],
        max_question_tokens=data["max_question_tokens"],
        max_answer_tokens=LEAST_ANSWER_LIMIT,
        encoder=encoder,
    )
    metadata = CheckpointMetadata(
        architecture=architecture,
        vocabulary=[],
        vectors=VectorsUsed.of(NO_VECTORS),
        # The preset's weight decay goes through a resolver, and answering has no OmegaConf.
        training_config={"optim": _preset("optim/adamw_pretrained") | {"weight_decay": 0.01}},
    )
    checkpoint = Checkpoint(metadata, {f"network.{key}": value for key, value in weights.items()})
    if encoder.revision not in _ABSTAINS:
        _ABSTAINS[encoder.revision] = _abstains(checkpoint)
        habit = "can abstain" if _ABSTAINS[encoder.revision] else "never abstains"
        log.info(f"{name}, revision {encoder.revision[:12]}: a pretrained model that {habit}")
    architecture.model["abstains"] = _ABSTAINS[encoder.revision]
    return checkpoint


def check_encoder_name(name: str) -> None:
    """Refuses a run, an export or hf:NAME in the place of a Hugging Face name or folder."""
    given = Path(name).expanduser()
    if is_hub_model(given):
        raise SquadxlError(f"{name} names no encoder. Leave out {HUB}, or give it as init_from.")
    if is_export(given) or RunFolder(given).best.exists():
        raise SquadxlError(
            f"{name} is a model of squadxl's own. Give it without {HUB}, and to train it further, "
            "as init_from."
        )


def _split(reference: str) -> tuple[str, str | None]:
    name, _, revision = reference.rpartition("@")
    if not reference:
        raise SquadxlError("Name a model after hf:, as in hf:deepset/roberta-base-squad2.")
    if not name or Path(reference).expanduser().is_dir():
        return reference, None
    return name, revision


def _abstains(checkpoint: Checkpoint) -> bool:
    """Whether it was trained on unanswerable questions, which no config says. So it is asked."""
    architecture = checkpoint.metadata.architecture
    with torch.random.fork_rng(devices=[]):
        model: Any = checkpoint.load_weights(architecture.build(NO_VECTORS.width), "the model")
    sides = zip(*product(_QUESTIONS, _PASSAGES), strict=True)
    # Each text is one token, whose logits are then those of its best pieces.
    asked, read = ([Spelled(t, np.array([[0, len(t)]])) for t in side] for side in sides)
    with torch.no_grad():
        start, end = model.eval().read(asked, read, 1, torch.device("cpu"))
    null, best_span = (start + end).T
    return bool((null > best_span).float().mean() > 0.5)


def _preset(name: str) -> dict[str, Any]:
    """A config file that builds on no other."""
    keys = yaml.safe_load((CONFIG_DIR / f"{name}.yaml").read_bytes())
    keys.pop("defaults", None)
    return keys
