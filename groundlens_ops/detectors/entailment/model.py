"""An NLI cross-encoder, on the same runtimes as the encoder."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Tokenizer

from groundlens_ops.arrays import Floats
from groundlens_ops.config import EncoderSettings
from groundlens_ops.encoding import converted_models, loading
from groundlens_ops.encoding.batching import Runtime, run_batched

if TYPE_CHECKING:
    from groundlens_ops.encoding.models import Parts

# The tokenizer takes about 200 bytes a token, also for those that it truncates.
_PAIRS_AT_ONCE = 32
# Release 0.1.0 named this variant "entailment". Its converted models may lack a vocabulary, so
# the name differs and none of them is reused.
_VARIANT = "entailment with vocabulary"
# Each model takes memory, and a process seldom uses more than one.
_MODELS_KEPT = 2


@dataclass(frozen=True)
class Entailer:
    """A loaded NLI model, which judges whether a premise entails or contradicts a claim."""

    fingerprint: str
    pad_id: int
    window: int
    tokenizer: Tokenizer
    runtime: Runtime

    def contradiction(self, pairs: Iterable[tuple[str, str]]) -> Floats:
        """Return the log-odds of contradiction against entailment for each (premise, claim).

        Pairs with the same tokens are run once.
        """
        self.tokenizer.enable_truncation(self.window)
        distinct: dict[bytes, int] = {}
        sequence_of_pair, remaining = [], iter(pairs)
        while chunk := list(islice(remaining, _PAIRS_AT_ONCE)):
            for encoding in self.tokenizer.encode_batch_fast(chunk):
                ids = np.array(encoding.ids, np.int32).tobytes()
                sequence_of_pair.append(distinct.setdefault(ids, len(distinct)))
        sequences = [np.frombuffer(ids, np.int32) for ids in distinct]
        odds = run_batched(self.runtime, sequences, self.pad_id, 1, lambda _, out: out[0].item())
        return np.array(odds)[sequence_of_pair]


def load_entailer(settings: EncoderSettings) -> Entailer:
    """Return the NLI model for these settings. A process loads it once."""
    return _load(settings, converted_models.model_version(settings.entailment_model))


@lru_cache(maxsize=_MODELS_KEPT)
def _load(settings: EncoderSettings, _version: str) -> Entailer:
    """Load the model. `_version` is only part of the cache's key, so an edited model reloads."""

    def load_parts() -> "Parts":
        from groundlens_ops.detectors.entailment.conversion import take_apart_nli

        return take_apart_nli(settings.entailment_model)

    facts: dict[str, Any]
    if converted := loading.convert_for_openvino(
        settings.entailment_model, _VARIANT, settings, load_parts
    ):
        facts, tokenizer = converted.facts(), converted.tokenizer()
        return Entailer(
            **facts, tokenizer=tokenizer, runtime=loading.openvino_runtime(converted, settings)
        )
    parts = load_parts()
    runtime = loading.torch_runtime(parts.graph, settings)
    return Entailer(**parts.facts, tokenizer=parts.tokenizer, runtime=runtime)
