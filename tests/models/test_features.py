import pandas as pd

from churn_core.models.features import Encoder
from churn_core.tables.cells import as_text


def test_a_text_column_of_100000_values_gets_a_hundred_indicators():
    words = pd.DataFrame({"word": [f"w{number % 100_000}" for number in range(200_000)]})
    assert Encoder.fit(words, {"word": "text"}).transform(words[:10]).shape == (10, 100)


def test_a_category_is_recognized_in_another_case_or_unicode_form():
    encoder = Encoder.fit(pd.DataFrame({"city": ["São Paulo", "Zürich", "007"]}), {"city": "text"})
    later = pd.DataFrame({"city": ["Sa\u0303o\u00a0Paulo", "ZÜRICH", "Bern", None]})
    assert encoder.transform(later.apply(as_text)).tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert encoder.transform(pd.DataFrame({"city": [7]}).apply(as_text)).tolist() == [[1, 0, 0]]
