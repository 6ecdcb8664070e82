"""Readers, each from a Batch to SpanLogits. Configs and stored runs name them from here."""

from squadxl.models.bidaf import BiDAF
from squadxl.models.pretrained import Pretrained
from squadxl.models.qanet import QANet
from squadxl.models.txl import TransformerXL

__all__ = ["BiDAF", "Pretrained", "QANet", "TransformerXL"]
