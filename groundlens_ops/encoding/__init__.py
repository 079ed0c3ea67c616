"""Turn text into vectors. torch is imported only to prepare a model, or to run it on torch."""

from groundlens_ops.encoding.cache import VectorCache
from groundlens_ops.encoding.encoder import Encoded, Encoder
from groundlens_ops.encoding.loading import load_encoder

__all__ = ["Encoded", "Encoder", "VectorCache", "load_encoder"]
