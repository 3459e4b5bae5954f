import numpy as np
import pandas as pd
import pytest

from churn_core import StableClassifier
from churn_core.learners.matrix import fit_matrix_encoder
from churn_core.tables.text_values import as_text


def test_a_text_column_of_100000_values_gets_a_hundred_indicators():
    words = pd.DataFrame({"word": [f"w{number % 100_000}" for number in range(200_000)]})
    assert fit_matrix_encoder(words, {"word": "text"}).transform(words[:10]).shape == (10, 100)


def test_a_category_is_recognized_in_another_case_or_unicode_form():
    encoder = fit_matrix_encoder(pd.DataFrame({"city": ["São Paulo", "Zürich", "007"]}), {"city": "text"})
    later = pd.DataFrame({"city": ["Sa\u0303o\u00a0Paulo", "ZÜRICH", "Bern", None]})
    assert encoder.transform(later.apply(as_text)).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    wide = pd.DataFrame({"city": ["\uff3aürich", "\uff10\uff10\uff17"]})  # as a Japanese keyboard types Z and 007
    assert encoder.transform(wide.apply(as_text)).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert encoder.transform(pd.DataFrame({"city": [7]}).apply(as_text)).tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("scale", [1 / 650, 0.3, 2, 1e6])
def test_the_levels_do_not_depend_on_the_scale_of_the_weights(scale):
    words = pd.DataFrame({"word": [f"w{n % 150:03}" for n in range(450)] + [f"once{n}" for n in range(200)]})
    model = StableClassifier(chains=1, steps=1).fit(words, np.arange(650) % 2, sample_weight=np.full(650, scale))
    assert model.model_.encoder.levels["word"] == tuple(f"w{n:03}" for n in range(100))


def test_an_open_ended_date_can_be_learned_from():
    dates = pd.DataFrame({"until": ["9999-12-31", "2024-05-01", "0001-01-01"] * 10})
    assert StableClassifier(chains=0).fit(dates, [1, 0, 0] * 10).predict(dates[:3]).tolist() == [1, 0, 0]
