"""Text to vectors. Only the model's first use, or the torch route, imports torch."""

from groundlens_ops.encoding.cache import VectorCache
from groundlens_ops.encoding.encoder import Encoded, Encoder
from groundlens_ops.encoding.loading import load_encoder

__all__ = ["Encoded", "Encoder", "VectorCache", "load_encoder"]
