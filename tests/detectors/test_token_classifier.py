"""A token classifier that is fine-tuned here, on the sample's answers with made-up errors."""

import json
import random

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import (
    AutoModelForTokenClassification,
    AutoTokenizer,
    ModernBertConfig,
    ModernBertForTokenClassification,
)

import groundlens_ops
from groundlens_ops import InputError
from groundlens_ops.config import DEFAULT_MODEL, EncoderSettings
from groundlens_ops.detectors.token_classifier import TokenClassifier, inputs
from groundlens_ops.detectors.token_classifier.detector import _classify
from tests.conftest import read_sample

pytestmark = pytest.mark.slow

WINDOW = 256


def using(model):
    return {"detectors": [{"path": "token_classifier", "options": {"model": str(model)}}]}


def loaded(model, **settings):
    return TokenClassifier(EncoderSettings(**settings), str(model))._model


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """Two layers of MiniLM, taught to mark the words in an answer that its context lacks."""
    torch.manual_seed(0)
    rng, tokenizer = random.Random(0), AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    model = AutoModelForTokenClassification.from_pretrained(DEFAULT_MODEL, num_hidden_layers=2)
    rows = read_sample("reference.csv").query("context != ''").to_dict("records")
    foreign = read_sample("reference.csv").query("context == ''")["response"].tolist()
    model.get_input_embeddings().requires_grad_(False)
    optimiser = torch.optim.AdamW(model.train().parameters(), 3e-4)
    for _ in range(30):
        chosen = rng.sample(rows, 8)
        answers = [f"{row['response']} {rng.choice([rng.choice(foreign), ''])}" for row in chosen]
        prompts = [inputs.prompt(row["question"], [row["context"]]) for row in chosen]
        batch = tokenizer(
            prompts, answers, padding=True, return_offsets_mapping=True, return_tensors="pt"
        )
        added = batch["offset_mapping"][:, :, 0] > torch.tensor(
            [[len(row["response"])] for row in chosen]
        )
        labels = torch.where(batch["token_type_ids"] == 1, added.long(), -100)
        model(batch["input_ids"], batch["attention_mask"], labels=labels).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    tokenizer.model_max_length = WINDOW
    for part in (model, tokenizer):
        part.save_pretrained(folder := tmp_path_factory.getbasetemp() / "classifier")
    return folder


@pytest.fixture(scope="module")
def modern_bert(tuned, tmp_path_factory):
    """Untrained, but built as the published models are, with local and global attention."""
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(tuned)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    special = dict.fromkeys(
        ("pad_token_id", "cls_token_id", "sep_token_id", "bos_token_id", "eos_token_id"), 0
    )
    config = ModernBertConfig(
        vocab_size=len(tokenizer), num_hidden_layers=3, local_attention=16, **sizes, **special
    )
    for part in (ModernBertForTokenClassification(config), tokenizer):
        part.save_pretrained(folder := tmp_path_factory.getbasetemp() / "modern")
    return folder


@pytest.mark.parametrize("backend", ["openvino", "torch"])
@pytest.mark.parametrize("name", ["tuned", "modern_bert"])
def test_log_odds_match_transformers_on_the_published_format(name, backend, request):
    folder, answer = request.getfixturevalue(name), "It costs {9} euros, café included."
    text = (
        "Briefly answer the following question:\nHow {much}?\nBear in mind that your response "
        "should be strictly based on the following 2 passages:\npassage 1: Nine euros.\npassage 2: "
        "Paid monthly.\nIn case the passages do not contain the necessary information to answer "
        'the question, please reply with: "Unable to answer based on given passages."\noutput:'
    )
    tokens = AutoTokenizer.from_pretrained(folder)(text, answer, return_tensors="pt")
    with torch.no_grad():
        logits = AutoModelForTokenClassification.from_pretrained(folder)(
            tokens["input_ids"]
        ).logits[0]
    expected = (logits[:, 1] - logits[:, 0])[np.array(tokens.sequence_ids()) == 1]

    model = loaded(folder, backend=backend, precision="fp32")
    row = "How {much}?", ["Nine euros.", " ", "Paid monthly."], answer
    parts = inputs.answer_parts(*row, model.tokenizer, model.window)
    assert parts[0].prompts == [text]
    [(offsets, log_odds)] = _classify(parts, model)
    assert log_odds == pytest.approx(expected.numpy(), abs=1e-3)
    assert answer[slice(*offsets[-2])] == "included"


def test_it_decides_and_points_at_what_it_was_taught(tuned, reference, responses):
    groundlens_ops.calibrate(reference.query("domain == 'billing'"), calibration=using(tuned))
    sound = responses.query("domain == 'billing' and grounded == '1'")
    added = responses.query("domain == 'astronomy'")["response"].iloc[0]
    rows = pd.concat([sound, sound.assign(response=sound["response"] + " " + added)])
    scored = groundlens_ops.score(rows, calibration=using(tuned))

    assert set(scored["basis"]) == {"support+token_classifier"}
    assert scored["flagged"][: len(sound)].mean() < 0.2 and scored["flagged"][len(sound) :].all()
    for original, evidence in zip(sound["response"], scored["evidence"][len(sound) :], strict=True):
        span = next(span for span in json.loads(evidence) if "detector" in span)
        assert span["end"] > len(original) + len(added) / 2


@pytest.mark.parametrize("seed", range(5))
def test_a_long_row_is_read_whole_in_windows_that_fit(tuned, reference, seed):
    rng, model = random.Random(seed), loaded(tuned)
    texts = [*reference["context"], "東京。" * 200, "x" * 3000, "🙂 " * 300]
    needle = "The zeppelin Quixote docks in Reykjavik."
    passages = [" ".join(rng.sample(texts, rng.randint(1, 9))) for _ in range(rng.randint(20, 60))]
    passages.insert(rng.randrange(len(passages)), needle)
    question, response = (" ".join(rng.sample(texts, 12)) for _ in range(2))
    parts = inputs.answer_parts(question, passages, f"{response} {needle}", model.tokenizer, WINDOW)

    assert "".join(part.text for part in parts) == f"{response} {needle}"
    assert all(len(part.prompts) <= 4 for part in parts)
    assert (
        max(len(model.tokenizer.encode(p, part.text)) for part in parts for p in part.prompts)
        <= WINDOW
    )
    assert any(needle in prompt for part in parts[-2:] for prompt in part.prompts)
    offsets = np.concatenate([offsets for offsets, _ in _classify(parts, model)])
    assert (np.diff(offsets[:, 0]) > 0).all() and offsets[-1, 1] == len(response) + 1 + len(needle)


def test_an_encoder_without_a_trained_head_is_refused(reference):
    with pytest.raises(InputError, match="no trained token classifier"):
        groundlens_ops.calibrate(reference, calibration=using(DEFAULT_MODEL))
