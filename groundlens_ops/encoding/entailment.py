"""An NLI cross-encoder, on the same runtimes as the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Tokenizer

from groundlens_ops.config import EncoderSettings
from groundlens_ops.encoding import bundles, routes
from groundlens_ops.encoding.batching import Runtime, run_batched
from groundlens_ops.geometry.distances import Floats

if TYPE_CHECKING:
    from groundlens_ops.encoding.models import Parts


@dataclass(frozen=True)
class Entailer:
    fingerprint: str
    pad_id: int
    window: int
    tokenizer: Tokenizer
    runtime: Runtime

    def contradiction(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """For each (premise, claim): the log-odds of contradiction against entailment."""
        distinct = list(dict.fromkeys(pairs))
        self.tokenizer.enable_truncation(self.window)
        sequences = [np.array(e.ids) for e in self.tokenizer.encode_batch_fast(distinct)]
        odds = run_batched(self.runtime, sequences, self.pad_id, 1, lambda _, out: out[0].item())
        found = dict(zip(distinct, odds, strict=True))
        return np.array([found[pair] for pair in pairs])


def load_entailer(settings: EncoderSettings) -> Entailer:
    return _load(settings, bundles.model_version(settings.entailment_model))


@lru_cache(maxsize=2)
def _load(settings: EncoderSettings, _version: str) -> Entailer:
    def parts() -> "Parts":
        from groundlens_ops.encoding.models import take_apart_nli

        return take_apart_nli(settings.entailment_model)

    facts: dict[str, Any]
    if bundle := routes.converted(settings.entailment_model, "entailment", settings, parts):
        facts, tokenizer = bundle.facts(), bundle.tokenizer()
        return Entailer(**facts, tokenizer=tokenizer, runtime=routes.on_cpu(bundle, settings))
    taken = parts()
    runtime = routes.on_torch(taken.graph, settings)
    return Entailer(**taken.facts, tokenizer=taken.tokenizer, runtime=runtime)
