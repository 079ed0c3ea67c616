"""The entailer reads words as its model does, whatever an earlier download left in the cache."""

import shutil
from pathlib import Path

import pytest
from sentence_transformers import CrossEncoder
from transformers import AutoTokenizer

from groundlens_ops.config import EncoderSettings
from groundlens_ops.detectors.entailment.conversion import take_apart_nli
from groundlens_ops.detectors.entailment.model import load_entailer
from groundlens_ops.encoding import load_encoder, models
from groundlens_ops.errors import InputError

pytestmark = pytest.mark.slow

NAME = EncoderSettings().entailment_model


@pytest.fixture(scope="module")
def cross_encoder():
    return CrossEncoder(NAME, device="cpu")


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.002), ("auto", 0.3)])
def test_log_odds_match_sentence_transformers(precision, tolerance, cross_encoder, responses):
    rows = responses[responses["context"] != ""][:16]
    pairs = list(zip(rows["context"], rows["response"], strict=True))
    logits, labels = cross_encoder.predict(pairs), cross_encoder.model.config.label2id
    expected = logits[:, labels["contradiction"]] - logits[:, labels["entailment"]]
    found = load_entailer(EncoderSettings(precision=precision)).contradiction(pairs)
    assert found == pytest.approx(expected, abs=tolerance)


def test_a_cache_with_only_the_weights_gets_the_tokenizer_too(cross_encoder, monkeypatch):
    """As after a first download. Here a folder plays the cache, and the cache plays the hub."""
    cross_encoder.model.config.save_pretrained("cached")
    load = AutoTokenizer.from_pretrained

    def from_pretrained(name, local_files_only=False):
        return load("cached") if local_files_only else load(name, local_files_only=True)

    monkeypatch.setattr(AutoTokenizer, "from_pretrained", from_pretrained)
    parts, pair = take_apart_nli(NAME), ("Never grease it.", "Always grease it.")
    assert parts.tokenizer.encode(*pair).ids == cross_encoder.tokenizer(*pair)["input_ids"]
    # Release 0.1.0 knew the model by its weights alone, and may have calibrated without words.
    assert parts.facts["fingerprint"] != models.weights_digest(cross_encoder.model)[:24]


def test_a_folder_without_its_tokenizer_is_refused(minilm):
    minilm.save("whole", create_model_card=False)
    shutil.copytree("whole", "part", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    settings = EncoderSettings(model=Path("part"), entailment_model=Path("part"), backend="torch")
    for load in (load_encoder, load_entailer):
        with pytest.raises(InputError, match="tokenizer's files are missing"):
            load(settings)
