"""The parts that models are built from. Configs and stored runs name them from here."""

from squadxl.layers.attention import AbsoluteAttention, Attention, RelativeAttention
from squadxl.layers.coattention import CoAttention
from squadxl.layers.dropout import (
    BothDropout,
    DiscreteDropout,
    LockedDropout,
    NoDropout,
    StandardDropout,
    WordTypeDropout,
)
from squadxl.layers.embedding import Embedded, Embedding, PieceEmbedding
from squadxl.layers.encoder import Encoder
from squadxl.layers.feed_forward import FeedForward, Highway, SwiGLU
from squadxl.layers.pointer import LinearPointer, RecurrentPointer
from squadxl.layers.recurrent import BiLSTM
from squadxl.layers.segments import Segmenter, Segments
from squadxl.layers.verifier import Verifier

__all__ = [
    "AbsoluteAttention",
    "Attention",
    "BiLSTM",
    "BothDropout",
    "CoAttention",
    "DiscreteDropout",
    "Embedded",
    "Embedding",
    "Encoder",
    "FeedForward",
    "Highway",
    "LinearPointer",
    "LockedDropout",
    "NoDropout",
    "PieceEmbedding",
    "RecurrentPointer",
    "RelativeAttention",
    "Segmenter",
    "Segments",
    "StandardDropout",
    "SwiGLU",
    "Verifier",
    "WordTypeDropout",
]
