"""Reading a Hugging Face encoder from the hub or a folder, without running any code of its own."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from squadxl.errors import SquadxlError, first_few, first_line
from squadxl.files.atomic import file_digest

_WEIGHTS = "model*.safetensors"
_FILES = [
    *(_WEIGHTS, "model.safetensors.index.json", "config.json"),
    *("tokenizer*.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "*.model"),
]
# With those that begin with _ or end in "implementation", these keys of a config choose code to
# run or files to read, or describe the head and the precision of another task.
_IGNORED = {
    *("auto_map", "custom_pipelines", "quantization_config", "transformers_weights"),
    *("use_kernels", "kernel_config", "architectures", "id2label", "label2id", "num_labels"),
    *("dtype", "torch_dtype", "return_dict", "gradient_checkpointing"),
}
_HEAD = "qa_outputs."


class EncoderFiles(BaseModel):
    """All of a pretrained encoder but its weights. Checkpoints hold it, so they need no hub."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    revision: str  # the hub's commit, or a hash of a folder's weights
    config: dict[str, Any]
    tokenizer: str = Field(repr=False)  # the content of a tokenizer.json
    token_types: bool  # whether the network is told which text a piece is from
    max_pieces: int


def read_encoder(name: str, revision: str | None) -> EncoderFiles:
    """`name` is a folder, or a model on the hub, which is downloaded once."""
    transformers = _transformers()
    folder, revision = _locate(name, revision)
    with _explaining(name):
        stored = json.loads((folder / "config.json").read_bytes())
        config = _config(stored)
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, config=config, trust_remote_code=False
        )
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of no files
            raise SquadxlError(f"{name} has no tokenizer. Save one beside the model.")
        positions = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        return EncoderFiles(
            name=name,
            revision=revision,
            config=stored,
            tokenizer=tokenizer.backend_tokenizer.to_str(),
            token_types="token_type_ids" in tokenizer.model_input_names,
            # RoBERTa and its kin keep two positions for themselves.
            max_pieces=tokenizer.model_max_length
            if tokenizer.model_max_length <= positions
            else positions - 2,
        )


def read_weights(name: str, revision: str | None) -> tuple[dict[str, Tensor], bool]:
    """The weights of `build_network`, and whether the head is among them. If not, it is random."""
    folder, _ = _locate(name, revision)
    with _explaining(name):
        network, found = _transformers().AutoModelForQuestionAnswering.from_pretrained(
            folder,
            config=_config(json.loads((folder / "config.json").read_bytes())),
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    missing = sorted(found["missing_keys"])
    if lacking := [key for key in missing if not key.startswith(_HEAD)]:
        raise SquadxlError(
            f"{name} lacks weights that its config.json needs ({first_few(lacking)}). "
            "Copy or save it again."
        )
    return network.state_dict(), not missing


def build_network(encoder: EncoderFiles, dropout: float) -> Any:
    """The encoder with a head that scores starts and ends, all with random weights."""
    transformers = _transformers()
    with _explaining(encoder.name):
        config = _config(encoder.config)
        for key, value in config.to_dict().items():
            if "dropout" in key and type(value) in (int, float):
                setattr(config, key, dropout)
        return transformers.AutoModelForQuestionAnswering.from_config(
            config, dtype=torch.float32, trust_remote_code=False
        )


def _config(stored: dict[str, Any]) -> Any:
    transformers, kind = _transformers(), stored.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        raise ValueError(f"transformers has no model of type {kind}, and a model's code never runs")
    if kind in ("longformer", "big_bird"):  # they are given vectors, for the embedding dropout
        raise ValueError(f"a {kind} needs the pieces' ids to find the question")
    kept = {
        key: value
        for key, value in stored.items()
        if not (key in _IGNORED or key.startswith("_") or key.endswith("implementation"))
    }
    config = transformers.AutoConfig.for_model(**kept)
    readers, encoders = (
        transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING,
        transformers.MODEL_FOR_MASKED_LM_MAPPING,
    )
    if type(config) not in readers or type(config) not in encoders or config.is_encoder_decoder:
        raise ValueError(f"a {kind} is not an encoder like BERT")
    return config


def _locate(name: str, revision: str | None) -> tuple[Path, str]:
    """The model's folder, and its revision."""
    given = Path(name).expanduser()
    is_local = given.is_dir()
    if is_local and revision is not None:
        raise SquadxlError(f"{name} is a folder, which has no revisions. Leave the revision out.")
    folder = given if is_local else _download(name, revision)
    if not (weights := sorted(folder.glob(_WEIGHTS))):
        raise SquadxlError(
            f"{name} has no model.safetensors, and other formats can run code. If you trust it, "
            "load it with transformers, and give the folder that save_pretrained writes."
        )
    if not is_local:
        return folder, folder.name
    return folder, hashlib.sha256("".join(map(file_digest, weights)).encode()).hexdigest()


@cache  # so that a process sees one revision
def _download(name: str, revision: str | None) -> Path:
    """Not by `from_pretrained`, which would ask the hub to convert weights in another format."""
    _transformers()
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # the hub's own errors, and those of its HTTP library
        raise SquadxlError(
            f"{name} is not a folder, and cannot be had from the Hugging Face hub "
            f"({first_line(error.__cause__ or error)}). Check the name, any revision and the "
            "network. Without a network, give a folder that holds the model."
        ) from error


def _transformers() -> ModuleType:
    try:
        import transformers  # slow to import, and optional
    except ImportError as error:
        raise SquadxlError(
            f"A pretrained model needs the extra hf ({first_line(error)}). "
            "Install it: pip install -e '.[hf]' in a clone of squadxl."
        ) from error
    return transformers


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    """Word a fault in a line, and keep transformers' own report of new weights off the screen."""
    logging = _transformers().utils.logging
    verbosity, hook = logging.get_verbosity(), logging.set_tqdm_hook(_hidden_bar)
    logging.set_verbosity_error()
    try:
        yield
    except (SquadxlError, MemoryError):
        raise
    except Exception as error:  # a stranger's files can fail in any of the library's ways
        raise SquadxlError(
            f"{name} cannot be loaded: {first_line(error).rstrip('.')}. Give an encoder like BERT "
            "or RoBERTa, with its config.json, tokenizer and model.safetensors."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


def _hidden_bar(factory: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return factory(*arguments, **keywords | {"disable": True})
