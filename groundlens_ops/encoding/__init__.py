"""Text to vectors. Only the model's first use, or the torch route, imports torch."""

from groundlens_ops.encoding.cache import VectorCache
from groundlens_ops.encoding.encoder import Encoded, Encoder
from groundlens_ops.encoding.entailment import Entailer, load_entailer
from groundlens_ops.encoding.routes import load_encoder

__all__ = ["Encoded", "Encoder", "Entailer", "VectorCache", "load_encoder", "load_entailer"]
