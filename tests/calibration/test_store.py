import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import groundlens_ops
from groundlens_ops.calibration.store import Event, Store
from groundlens_ops.domains import domain_key, normalise
from groundlens_ops.errors import StorageError


def test_the_same_rows_in_any_order_make_no_new_version_and_encode_nothing(
    store, reference, embedded, tmp_path
):
    before = sorted(store.rglob("*.json"))
    result = groundlens_ops.calibrate(reference[::-1])
    assert {domain.outcome for domain in result.domains.values()} == {"unchanged"}
    assert sorted(store.rglob("*.json")) == before
    assert not embedded


@pytest.mark.slow
def test_an_edited_row_alone_is_encoded_again(store, reference, embedded):
    reference.loc[0, "response"] += f" Ask support about ticket {store}."
    result = groundlens_ops.calibrate(reference)
    assert [name for name, d in result.domains.items() if d.outcome == "promoted"] == [
        reference["domain"][0]
    ]
    assert len(embedded) == 1


def test_a_failed_domain_keeps_its_last_good_calibration(
    store, mirrored, responses, assert_same_scores
):
    assert groundlens_ops.calibrate(mirrored.assign(domain="astronomy")).failed == ("astronomy",)
    assert_same_scores(groundlens_ops.score(responses))


def test_no_row_text_is_stored(store, reference):
    stored = "".join(path.read_text() for path in store.rglob("*.json")).lower()
    assert not any(word in stored for word in ("invoice", "derailleur", "planet"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "corrupt"),
        (lambda text: json.dumps(json.loads(text) | {"kappa": 99.0}), "corrupt"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 4}), "format version 4"),
    ],
)
def test_a_damaged_or_later_artifact_is_refused(store, responses, damage, message):
    artifact = next(store.glob("domains/billing-*/calibrations/*.json"))
    artifact.write_text(damage(artifact.read_text()))
    with pytest.raises(StorageError, match=message):
        groundlens_ops.score(responses)


def test_of_racing_writers_exactly_one_appends(tmp_path):
    store = Store(str(tmp_path))
    history = store.history("a")
    events = [Event(kind="promote", domain="a", calibration_id=str(i)) for i in range(16)]
    with ThreadPoolExecutor(16) as pool:
        won = list(pool.map(lambda event: store.append(history, event), events))
    assert store.history("A ").events == (events[won.index(True)],)
    assert sum(won) == 1


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_gives_a_safe_key_of_its_own(name, other):
    assert set(domain_key(name)) <= set("abcdefghijklmnopqrstuvwxyz0123456789-")
    assert domain_key(f" {name} ") == domain_key(name)
    assert (domain_key(name) == domain_key(other)) == (normalise(name) == normalise(other))
