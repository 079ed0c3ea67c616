"""A sentence-transformers model taken apart for the runtimes. Importing this takes seconds."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerBase
from transformers.utils import logging as transformers_logging

from groundlens_ops.errors import InputError

T = TypeVar("T")

# Part of every fingerprint: a change to these texts or to WINDOWING retires all calibrations.
PROBES = (
    "Paris.",
    "  Naïve CAFÉ-owners paid $1,250.50\tin 2019;\n東京 — правда?  ",
    "A longer sentence, so that one batch holds texts of several lengths and needs its padding.",
)
WINDOWING = "equal windows, pooled by token count"
# Besides the special tokens. Even a tokenizer of single letters has more.
_SMALLEST_VOCABULARY = 10


@dataclass(frozen=True)
class Parts:
    """What a runtime needs: `graph` maps ids and a mask to a tuple of tensors."""

    graph: torch.nn.Module
    tokenizer: Tokenizer
    facts: dict[str, Any]


def load_pretrained(load: Callable[..., T], name: str) -> T:
    """Load from the local cache if the model is there, since only a download needs a network."""
    transformers_logging.disable_progress_bar()
    try:
        return load(name, local_files_only=True)
    except (OSError, ValueError):
        try:
            return load(name)
        except (OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise InputError(
                f"Cannot load the model {name!r}: it is not a whole model folder, is not cached "
                f"and could not be downloaded ({cause})"
            ) from error


def _require_vocabulary(tokenizer: Any) -> None:
    """Raise the error that transformers does not raise where a tokenizer's files are missing.

    It makes a tokenizer that knows no word instead, so that all texts look alike to the model.
    """
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        return
    ordinary = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    if len(ordinary) < _SMALLEST_VOCABULARY:
        raise OSError("its tokenizer's files are missing")


def load_tokenizer(name: str, **options: Any) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, **options)
    _require_vocabulary(tokenizer)
    return tokenizer


def load_sentence_model(name: str, prompt: str | None) -> tuple[SentenceTransformer, str]:
    """The model in float32, and its prompt: the named or literal `prompt`, else its default."""

    def load(name: str, **options: Any) -> SentenceTransformer:
        model = SentenceTransformer(name, device="cpu", **options).float().eval()
        _require_vocabulary(model.tokenizer)
        return model

    model = load_pretrained(load, name)
    if prompt is None:
        return model, model.prompts.get(model.default_prompt_name or "") or ""
    return model, model.prompts.get(prompt, prompt)


def describe(model: SentenceTransformer, prompt: str) -> dict[str, Any]:
    """The encoder's identity, from what the model computes with and not from its files."""
    vectors = model.encode(list(PROBES), prompt=prompt, show_progress_bar=False)
    tokens = [model.preprocess([probe], prompt=prompt)["input_ids"].tolist() for probe in PROBES]
    vocabulary: dict[str, int] = getattr(model.tokenizer, "get_vocab", dict)()
    identity = [
        weights_digest(model),
        sorted(vocabulary.items()),
        tokens,
        [_stage(module) for module in model],
        [prompt, vectors.shape[1], model.max_seq_length, WINDOWING],
    ]
    return {
        "fingerprint": hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24],
        "dimension": vectors.shape[1],
        "normalised": bool(np.allclose(np.linalg.norm(vectors, axis=1), 1.0, atol=1e-4)),
    }


def weights_digest(model: torch.nn.Module) -> str:
    """Names and order are left out, as they differ between library versions.

    So is BERT's pooler, which no embedding uses and which is random where a checkpoint lacks it.
    """
    digests = sorted(
        hashlib.sha256(weight.detach().contiguous().numpy().data).digest()
        for name, weight in model.named_parameters()
        if "pooler." not in name
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def plain_tokenizer(pretrained: Any) -> Tokenizer:
    """A copy of the Rust tokenizer inside a transformers one that neither pads nor truncates."""
    tokenizer = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def take_apart(model: SentenceTransformer, prompt: str) -> Parts | None:
    """None unless our own tokenising reproduces the model's inputs exactly."""
    if not hasattr(model.tokenizer, "backend_tokenizer") or not hasattr(model[0], "auto_model"):
        return None
    tokenizer = plain_tokenizer(model.tokenizer)
    framed = tokenizer.encode("a")
    first = framed.special_tokens_mask.index(0)
    last = len(framed) - framed.special_tokens_mask[::-1].index(0)
    window = int(model.max_seq_length or 512)
    framing = {
        "prompt": prompt,
        "opening": framed.ids[:first],
        "closing": framed.ids[last:],
        "pad_id": model.tokenizer.pad_token_id or 0,
    }
    for probe in PROBES:
        features = model.preprocess([probe], prompt=prompt)
        ours = tokenizer.encode(prompt + probe).ids
        if len(ours) <= window and features["input_ids"][0].tolist() != ours:
            return None
    graph = _SentenceGraph(model, features.get("prompt_length"))
    facts = {"identity": describe(model, prompt), "window": window, "framing": framing}
    return Parts(graph, tokenizer, facts)


class _SentenceGraph(torch.nn.Module):
    """Every module of the model, pooling included, so no runtime has to imitate them."""

    def __init__(self, model: SentenceTransformer, prompt_length: int | None) -> None:
        super().__init__()
        self.model = model
        self.constants = {"prompt_length": int(prompt_length)} if prompt_length else {}

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.model({"input_ids": ids, "attention_mask": mask, **self.constants})
        vectors = features["sentence_embedding"][:, : self.model.truncate_dim]
        return vectors, features["token_embeddings"]


def _stage(module: torch.nn.Module) -> list[Any]:
    activation = getattr(module, "activation_function", None)
    return [
        type(module).__name__,
        getattr(module, "pooling_mode", None),
        getattr(module, "include_prompt", None),
        type(activation).__name__,
    ]
