"""The ``kinds`` parameter."""

import numpy as np
import pandas as pd
import pytest

from skdag import MixedDAG


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "dose": rng.choice([0, 1, 10], 200),
            "site": rng.integers(0, 9, 200),
            "text": rng.choice(["1", "2", "7"], 200),
            "flag": rng.integers(0, 2, 200),
        }
    )


def kinds_of(frame, **parameters):
    return MixedDAG(**parameters)._encode(frame)[0].kinds


def test_declared_columns_get_their_kind_and_others_are_guessed(frame):
    kinds = {"dose": "continuous", "site": "categorical", "text": "continuous"}
    assert kinds_of(frame, kinds=kinds) == [*kinds.values(), "categorical"]


def test_kinds_override_categorical_features(frame):
    kinds = {"dose": "continuous", "flag": "categorical"}
    found = kinds_of(frame, kinds=kinds, categorical_features=["dose", "site"])
    assert found == ["continuous", "categorical", "continuous", "categorical"]


@pytest.mark.parametrize(
    ("kinds", "error", "message"),
    [
        ({"dos": "continuous"}, ValueError, "Did you mean 'dose'"),
        ({"dose": "rating"}, ValueError, "'dose' 'rating'.*'ordinal'"),
        (["dose"], TypeError, "must map columns to kinds"),
    ],
)
def test_bad_kinds_are_refused(frame, kinds, error, message):
    with pytest.raises(error, match=message):
        MixedDAG(kinds=kinds).fit(frame)


def test_words_cannot_be_continuous(frame):
    with pytest.raises(ValueError, match="'text'"):
        MixedDAG(kinds={"text": "continuous"}).fit(frame.assign(text=["low", "high"] * 100))
