"""5% is 0.05, but not where the model knows the column as 5."""

import pandas as pd
import pytest
from runs import launched, loans
from samples import reloaded

from churn_core.errors import InputError
from churn_core.run.prediction import read_for
from churn_core.tables.options import ReadOptions

TABLE = loans(400).assign(paid=lambda rows: rows.index % 100 + 0.5, used=lambda rows: rows.index % 100 / 100)


@pytest.mark.parametrize("learner", ["logistic", "lightgbm"])
def test_a_percent_sign_is_a_fraction_only_where_the_model_learned_fractions(folder, learner):
    model, row = reloaded(launched(TABLE, learner=learner).model), TABLE[25:26]

    def from_file(rows, **flags):
        rows.to_csv("rows.csv", index=False)
        return pd.concat(table.view for table in read_for(model, "rows.csv", ReadOptions(**flags)))

    for given in (from_file, pd.DataFrame):
        assert (model.predict_proba(given(row.assign(used="25%"))) == model.predict_proba(row)).all()
        with pytest.raises(InputError, match=r'"paid" has "25\.5%"'):
            model.predict_proba(given(row.assign(paid="25.5%")))
    stated = from_file(row.assign(paid="2550%"), number=["paid"])
    assert (model.predict_proba(stated) == model.predict_proba(row)).all()
