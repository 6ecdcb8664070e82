"""Tiny made-up Hugging Face models, with the real classes' tokenizers and networks."""

import json
import re
import string

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from squadxl.data.demo import generate

KINDS = ["bert", "distilbert", "roberta", "xlm-roberta"]
MAX_PIECES = 64
_LETTERS = [*string.ascii_letters, *string.digits, *string.punctuation, *"é北京大学"]
_WORDS = sorted(set(re.findall(r"[a-z]{2,}", json.dumps(generate(12, "train")))))
_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def tokenizer_of(kind):
    """In the last two, ")," is one piece that covers two of our tokens."""
    if kind in ("bert", "distilbert"):
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        pieces = [*specials, *_LETTERS, *(f"##{each}" for each in _LETTERS), *_WORDS]
        make = transformers.BertTokenizer if kind == "bert" else transformers.DistilBertTokenizer
        return make(vocab=_numbered(pieces), do_lower_case=kind == "bert")
    if kind == "roberta":
        merges = [(")", ","), ("t", "h"), ("th", "e"), *(("Ġ", each) for each in _LETTERS[:52])]
        pieces = [*_SPECIALS, *sorted(ByteLevel.alphabet()), *map("".join, merges)]
        return transformers.RobertaTokenizer(vocab=_numbered(pieces), merges=merges)
    pieces = [*_SPECIALS, "▁", *_LETTERS, "),", "北京", *(f"▁{word}" for word in _WORDS)]
    return transformers.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])


def write_encoder(folder, kind="bert", head=None):
    """`head` is None for a bare encoder. Else it "abstains" on everything, or "answers"."""
    tokenizer = tokenizer_of(kind)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"hidden_dim" if kind == "distilbert" else "intermediate_size": 32}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), max_position_embeddings=MAX_PIECES + 2, **sizes
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(1)
        auto = transformers.AutoModelForQuestionAnswering if head else transformers.AutoModel
        network = auto.from_config(config)
    if head:  # one channel marks the first special piece, and the head reads it
        network.get_input_embeddings().weight.data[tokenizer.cls_token_id, 0] = 5
        network.qa_outputs.weight.data *= 10
        network.qa_outputs.weight.data[:, 0] = 3 if head == "abstains" else -3
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _numbered(pieces):
    return {piece: number for number, piece in enumerate(pieces)}
