"""A model with code of the user's gets a CSV request's cells as it gets a file's."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from churn_core.models.adoption import Hints, wrap
from churn_core.run.prediction import read_for
from churn_core.runtime.serving import ServedModel
from churn_core.tables.options import ReadOptions


@pytest.mark.parametrize("rows", [slice(None), slice(0, 1), slice(3, 4)])
def test_a_pipeline_gets_codes_gaps_and_numbers(tmp_path, rows):
    X = pd.DataFrame({"code": ["007", "7", "NA", None], "n": [1, 2, 3, 4], "x": [0.5, 1.5, 2.5, np.nan]})
    steps = (OneHotEncoder(), ["code"]), (FunctionTransformer(np.log), ["n"]), (SimpleImputer(), ["x"])
    own = make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(X, [0, 1, 0, 1])
    model = wrap(own, Hints())
    X[rows].to_csv(tmp_path / "rows.csv", index=False)
    request = StringIO((tmp_path / "rows.csv").read_text())
    served = ServedModel(model).predict(request, {"predict_method": "predict_proba"})
    from_file = model.probabilities(next(read_for(model, str(tmp_path / "rows.csv"), ReadOptions())).view)
    np.testing.assert_array_equal(served, from_file)
    np.testing.assert_allclose(served, own.predict_proba(X[rows]))


def test_an_encoder_gets_long_whole_numbers_exactly_and_its_own_missing_date():
    X = pd.DataFrame({"code": 2**60 + np.arange(4), "day": pd.to_datetime(["2024-01-01", None] * 2, utc=True)})
    for name, request in (("code", StringIO(X.to_csv())), ("day", X), ("day", StringIO(X.to_csv()))):
        own = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X[[name]], [0, 1, 0, 1])
        served = ServedModel(wrap(own, Hints())).predict(request, {"predict_method": "predict_proba"})
        np.testing.assert_allclose(served, own.predict_proba(X[[name]]))
