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
# Release 0.1.0 named its bundles "entailment". They may lack a vocabulary, so none is reused.
_VARIANT = "entailment with vocabulary"


@dataclass(frozen=True)
class Entailer:
    fingerprint: str
    pad_id: int
    window: int
    tokenizer: Tokenizer
    runtime: Runtime

    def contradiction(self, pairs: Iterable[tuple[str, str]]) -> Floats:
        """For each (premise, claim): the log-odds of contradiction against entailment."""
        self.tokenizer.enable_truncation(self.window)
        distinct: dict[bytes, int] = {}
        places, remaining = [], iter(pairs)
        while some := list(islice(remaining, _PAIRS_AT_ONCE)):
            for encoding in self.tokenizer.encode_batch_fast(some):
                ids = np.array(encoding.ids, np.int32).tobytes()
                places.append(distinct.setdefault(ids, len(distinct)))
        sequences = [np.frombuffer(ids, np.int32) for ids in distinct]
        odds = run_batched(self.runtime, sequences, self.pad_id, 1, lambda _, out: out[0].item())
        return np.array(odds)[places]


def load_entailer(settings: EncoderSettings) -> Entailer:
    return _load(settings, converted_models.model_version(settings.entailment_model))


@lru_cache(maxsize=2)
def _load(settings: EncoderSettings, _version: str) -> Entailer:
    def parts() -> "Parts":
        from groundlens_ops.detectors.entailment.conversion import take_apart_nli

        return take_apart_nli(settings.entailment_model)

    facts: dict[str, Any]
    if bundle := loading.converted(settings.entailment_model, _VARIANT, settings, parts):
        facts, tokenizer = bundle.facts(), bundle.tokenizer()
        return Entailer(**facts, tokenizer=tokenizer, runtime=loading.on_cpu(bundle, settings))
    taken = parts()
    runtime = loading.on_torch(taken.graph, settings)
    return Entailer(**taken.facts, tokenizer=taken.tokenizer, runtime=runtime)
