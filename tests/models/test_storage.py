"""A stored model holds its user's code, and nobody's rows."""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from churn_core import StableClassifier
from churn_core.errors import DechurnError, InputError
from churn_core.learners import pickling
from churn_core.models.adoption import Hints, wrap
from churn_core.models.card import Card
from churn_core.models.invented_rows import invented_rows
from churn_core.models.storage import load_model, save_model
from churn_core.runtime import manifest
from churn_core.runtime.columns import Columns
from churn_core.runtime.serving import _load_pyfunc
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import read_table

X = pd.DataFrame({"x": np.linspace(-30, 30, 50)})
STORED = Path("stored")
REFERENCE = STORED / "model" / "reference.json"


def reference_rows():
    return pd.DataFrame(manifest._Reader(REFERENCE.parent).decode(json.loads(REFERENCE.read_text())["rows"]))


@pytest.fixture
def project(folder, monkeypatch):
    """Installs `acme_steps` as pip would, and gives a model that uses its `scale`."""

    def install(code, origin):
        (info := folder / "site-packages" / "acme_steps-0.1.dist-info").mkdir(parents=True)
        files = {"METADATA": "Metadata-Version: 2.1\nName: acme-steps\nVersion: 0.1\n", "top_level.txt": "acme_steps\n"}
        for name, text in (files | ({"direct_url.json": json.dumps(origin)} if origin else {})).items():
            (info / name).write_text(text)
        (info.parent / "acme_steps.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.setattr(pickling, "_distributions", lambda: {"acme_steps": ["acme-steps"]})
        pickling._is_project.cache_clear()
        own = make_pipeline(FunctionTransformer(import_module("acme_steps").scale), LogisticRegression())
        return wrap(own.fit(X, X["x"] > 9), Hints())

    yield install
    del sys.modules["acme_steps"]


@pytest.mark.parametrize("origin", [{"dir_info": {"editable": True}}, {"dir_info": {}}, {"vcs_info": {}}])
def test_editing_an_installed_project_leaves_a_stored_model_as_it_was(project, origin):
    model = project("def scale(X): return X / 10", origin)
    card, before = save_model(model, Card(), STORED, X), model.probabilities(X)
    sys.modules["acme_steps"].scale = lambda X: X / 100
    assert np.array_equal(load_model(STORED).probabilities(X), before) and "acme-steps" not in card.libraries


def test_a_published_library_is_pinned_and_serving_refuses_one_that_predicts_otherwise(project):
    assert save_model(project("def scale(X): return X / 10", None), Card(), STORED, X).libraries["acme-steps"] == "0.1"
    sys.modules["acme_steps"].scale = lambda X: X / 100
    with pytest.raises(DechurnError, match="no longer reproduces"):
        _load_pyfunc(str(STORED))


def test_a_step_that_imports_the_users_module_as_it_predicts_is_refused(project):
    model = project("BY = 10\ndef scale(X):\n  from acme_steps import BY\n  return X / BY", {"dir_info": {}})
    with pytest.raises(InputError, match="not inside a function"):
        save_model(model, Card(), STORED, X)


def people(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, rows).round(2),
            "account": rng.integers(10**8, 10**9, rows),
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(rng.integers(10**9, size=rows), "s"),
            "seen": pd.date_range("2001-01-01 09:00", periods=rows, freq="251h").strftime("%Y-%m-%d %H:%M"),
            "mail": pd.Categorical(["".join(rng.choice(list("abcdefgh"), 9)) + "@example.org" for _ in range(rows)]),
            "phone": [f"+44 {number}" for number in rng.integers(10**9, 10**10, rows)],
            "plan": rng.choice(["basic", "pro", None], rows),
        }
    )


@pytest.mark.parametrize("rows", [25, 2000])
def test_no_value_of_a_reference_row_points_to_a_person(folder, rows):
    real = people(rows)
    model = StableClassifier("logistic", chains=0).fit(real, real["income"] > 20_000).model_
    save_model(model, Card(), STORED, real)
    stored = reference_rows()
    assert len(stored) == 32 and len(set(json.loads((REFERENCE).read_text())["scores"])) > 20
    for name in real.columns.drop(["plan", "seen"]):
        assert not set(stored[name]) & set(real[name])
    assert not any(mail.encode() in (REFERENCE).read_bytes() for mail in real["mail"])


def test_a_narrow_row_that_one_person_has_is_no_reference_row():
    real = pd.DataFrame([("a", "x")] * 50 + [("b", "y")] * 50 + [("a", "y")], columns=["first", "second"])
    rows = invented_rows(Columns.of(real, list(real)).by_name.values(), {}, None)
    assert set(rows.itertuples(index=False)) == {("a", "x"), ("b", "y"), ("b", "x")}


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d%b%y:%H:%M:%S", "%H:%M"])
def test_a_booster_gets_reference_rows_however_its_file_spells_dates(folder, form):
    real = people(300)[["income", "born"]]
    real.assign(born=real["born"].dt.strftime(form)).to_csv("t.csv", index=False)
    learner = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, n_jobs=1)
    model = StableClassifier(learner, chains=0, operator="none").fit(pd.read_csv("t.csv"), real["income"] > 20_000)
    save_model(model.model_, Card(), STORED, read_table("t.csv", given=()).view)
    assert len(reference_rows()) == 32


@pytest.mark.parametrize(
    ("form", "options"),
    [
        *((form, {}) for form in ("%d/%m/%Y", "%m/%d/%y", "%d%b%y:%H:%M:%S", "%a, %d %B %Y", "%H:%M:%S")),
        ("%Y%m%d", {"date": ["born"]}),
        ("%Y day %j", {"date_format": "%Y day %j"}),
    ],
)
def test_invented_dates_and_times_are_valid_in_the_files_own_format(folder, form, options):
    people(300)["born"].dt.strftime(form).to_csv("t.csv", index=False)
    table = read_table("t.csv", ReadOptions(**options), given=())
    rows = invented_rows(Columns.of(table.view, ["born"]).by_name.values(), {}, table.conventions.date_format)
    assert pd.to_datetime(rows["born"].astype(str), format=form).nunique() > 5


def test_an_encoder_that_refuses_new_values_still_gets_reference_rows(folder):
    real = pd.DataFrame({"shop": [f"shop {name}" for name in "abcdefghijkl"], "x": np.arange(12) / 7})
    own = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["shop"]), ("passthrough", ["x"])), LogisticRegression()
    )
    save_model(wrap(own.fit(real, [0, 1] * 6), Hints()), Card(), STORED, real)
    assert len(reference_rows()) == 32


@pytest.mark.parametrize(("customers", "group"), [(100, None), (20, "mail")])
def test_a_person_with_many_rows_does_not_make_their_values_common(folder, customers, group):
    real = pd.concat([people(customers)] * 24, ignore_index=True)[["mail", "income", "phone"]]
    model = StableClassifier("logistic", chains=0).fit(real, real["income"] > 20_000).model_
    save_model(model, Card(group=group), STORED, real)
    assert not reference_rows().isin(real.to_dict("list")).any(axis=None)
