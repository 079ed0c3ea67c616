"""Train the networks that `detectors/support/network.py` runs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, dropout, pad

from groundlens_ops.arrays import Floats, Ints
from groundlens_ops.detectors.lexicon import load_lexicon
from groundlens_ops.detectors.support.network import OWN_COMPONENTS, STRIDES
from groundlens_ops.detectors.support.totals import ANSWER_OFFSET, SUREST
from training.dataset import UNLABELLED, Dataset

NETWORKS, _WIDTH = 4, 32
_STEPS, _ROWS_A_STEP = 2500, 48
_LEARNING_RATE, _WEIGHT_DECAY = 1.2e-2, 0.25
# There are few real errors, and a network would soon know them by their very words.
_OWN_VECTOR_DROPOUT, _DROPOUT = 0.5, 0.1
# Of the rows in a step, by their kind. The made-up ones have the rest.
_SHARES = {
    "qa": 0.16, "summary": 0.1, "data2txt": 0.04, "begin": 0.3, "summedits": 0.07, "written": 0.09,
}  # fmt: skip
# How much the words' labels count, against the rows'.
_WORD_LOSS = 5.0


class Network(torch.nn.Module):
    """Its parameters have the names and shapes that the shipped file has."""

    def __init__(self, features: int) -> None:
        super().__init__()

        def weights(*shape: int, inputs: int) -> torch.nn.Parameter:
            return torch.nn.Parameter(torch.randn(shape) / inputs**0.5)

        self.input = weights(features + OWN_COMPONENTS, _WIDTH, inputs=features)
        self.input_bias = torch.nn.Parameter(torch.zeros(_WIDTH))
        self.layers = weights(len(STRIDES), 4, _WIDTH, _WIDTH, inputs=16 * _WIDTH)
        self.layer_bias = torch.nn.Parameter(torch.zeros(len(STRIDES), _WIDTH))
        self.output = weights(_WIDTH, 2, inputs=4 * _WIDTH)
        self.output_bias = torch.nn.Parameter(torch.tensor([-3.0, 0.0]))

    def forward(
        self, features: torch.Tensor, own: torch.Tensor, claim: torch.Tensor
    ) -> torch.Tensor:
        own = own * (torch.rand(len(own), 1) >= _OWN_VECTOR_DROPOUT * self.training)
        hidden = (torch.cat([features, own], 1) @ self.input + self.input_bias).relu()
        sizes = claim.bincount()[:, None]
        for (here, left, right, mean), bias, stride in zip(
            self.layers, self.layer_bias, STRIDES, strict=True
        ):
            same_claim = (claim[stride:] == claim[:-stride])[:, None]
            means = _sums(hidden, claim) / sizes
            change = hidden @ here + (means @ mean + bias).index_select(0, claim)
            change = change + pad(hidden[:-stride] @ left * same_claim, (0, 0, stride, 0))
            change = change + pad(hidden[stride:] @ right * same_claim, (0, 0, 0, stride))
            hidden = hidden + change.relu()
        return hidden @ dropout(self.output, _DROPOUT, self.training) + self.output_bias


def fit_networks(dataset: Dataset, rows: Ints, seeds: Sequence[int]) -> dict[str, Floats]:
    """Train a network for each seed on these examples, and return their weights, stacked."""
    states = [_fit(dataset, rows, seed).state_dict() for seed in seeds]
    return {n: torch.stack([state[n] for state in states]).half().numpy() for n in states[0]}


def _fit(dataset: Dataset, rows: Ints, seed: int) -> Network:
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Network(len(dataset.feature_names))
    numbers = {kind: number for number, kind in enumerate(_SHARES)}
    kinds = np.array([numbers.get(example.kind, len(_SHARES)) for example in dataset.examples])
    # The sets differ in how many errors they have. Each gets offsets of its own, for words and for
    # rows, so that the network has no need to tell the sets apart by their style.
    offsets = torch.zeros(2, len(_SHARES) + 1, requires_grad=True)
    optimiser = torch.optim.AdamW(
        [*network.parameters(), offsets], weight_decay=_WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, _STEPS, pct_start=0.1)
    for batch in rng.choice(rows, (_STEPS, _ROWS_A_STEP), p=_chances(kinds[rows])):
        optimiser.zero_grad()
        # Without their mean, so that all networks' outputs lie on one scale.
        centred = 3 * (offsets - offsets.mean(1, keepdim=True))
        _loss(network, dataset, batch, centred[:, kinds[batch]]).backward()
        optimiser.step()
        schedule.step()
    return network


def _chances(kinds: Ints) -> Floats:
    shares = np.array([*_SHARES.values(), 1 - sum(_SHARES.values())])
    chances = shares[kinds] / np.bincount(kinds)[kinds]
    return chances / chances.sum()


def _loss(network: Network, dataset: Dataset, rows: Ints, offsets: torch.Tensor) -> torch.Tensor:
    """How wrong the network is about each labelled word, and about each row as `totals` sums it."""
    words, places = dataset.words_of(rows)
    doubts, shares = network(
        torch.from_numpy(dataset.features[words]).float(),
        torch.from_numpy(load_lexicon().vectors[dataset.entries[words], :OWN_COMPONENTS]),
        torch.from_numpy(dataset.opens_claim[words].cumsum() - 1),
    ).T
    row, judged = torch.from_numpy(places), torch.from_numpy(dataset.judged[words]).float()
    by_row = _sums(doubts.clamp(-SUREST, SUREST).exp() * judged, row).log() - ANSWER_OFFSET
    by_row = by_row + _sums(shares * judged, row) / _sums(judged, row)
    is_bad = torch.tensor([not dataset.examples[i].grounded for i in rows]).float()
    labels = torch.from_numpy(dataset.labels[words])
    word_loss = binary_cross_entropy_with_logits(
        doubts + offsets[0][row], labels.clamp(0).float(), weight=(labels != UNLABELLED).float()
    )
    return binary_cross_entropy_with_logits(by_row + offsets[1], is_bad) + _WORD_LOSS * word_loss


def _sums(values: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
    return values.new_zeros(int(groups[-1]) + 1, *values.shape[1:]).index_add(0, groups, values)
