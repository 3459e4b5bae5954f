import pandas as pd

from churn_core.tables.compat import TEXT
from churn_core.tables.text_values import as_text


def test_text_spells_equal_values_alike():
    values = pd.Series([7, 7.0, " 7", "007", 2**63 + 1, True, 1, "NA", "None", "?", " "], index=range(5, 16))
    text = as_text(values)
    assert text.dtype == TEXT and text.index.equals(values.index)
    assert text.fillna("").tolist() == [
        "7",
        "7",
        "7",
        "007",
        str(2**63 + 1),
        "True",
        "1",
        "NA",
        "None",
        "",
        "",
    ]
