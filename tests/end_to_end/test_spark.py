"""Score with `mlflow.pyfunc.spark_udf` on real PySpark, in local mode."""

import os
import shutil
import sys
from decimal import Decimal
from pathlib import Path

import httpx
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from support import answers, customers, environment, free_port, load, real_data, running, train, wait_for

pytestmark = pytest.mark.slow
PROBABILITY = {"predict_method": "predict_proba"}
BOOSTER = {"learner": "lightgbm", "param": ["n_estimators=20", "n_jobs=1"]}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql", reason="needs pyspark, which .ci/run installs")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # for a quicker start
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


def stored(home):
    return str(max(home.rglob("MLmodel"), key=lambda path: path.stat().st_mtime).parent)


def in_spark(spark, frame):
    frame.to_parquet("rows.parquet", index=False, coerce_timestamps="us")
    return spark.read.parquet(str(Path("rows.parquet").resolve()))


def score(spark, model, table, result_type=None, params=None, columns=None):
    from pyspark.sql.functions import struct

    udf = mlflow.pyfunc.spark_udf(spark, model, result_type, params=params)
    arguments = [struct(*table.columns)] if columns is None else columns
    return np.array([row[0] for row in table.select(udf(*arguments)).collect()])


def test_every_usual_call_gives_the_flagged_class_of_a_risk_model(spark, home):
    loans = pd.read_parquet(real_data("lending_club.parquet"))
    loans[::4].to_parquet("loans.parquet")
    train("loans.parquet", threshold=0.3, **BOOSTER)
    rows, model, uri = loans[1::40].copy(), load().model, stored(home)
    rows.loc[rows.index[::7], "grade"] = None
    rows["mort_acc"] = rows["mort_acc"].astype("Int32").mask(rows["id"] % 5 == 0)
    table, both = in_spark(spark, rows[rows.columns[::-1]]), model.predict_proba(rows)
    assert both[:, 1].mean() < 0.4

    for result_type in (None, "double", "float", "string"):
        np.testing.assert_allclose(score(spark, uri, table, result_type, PROBABILITY).astype(float), both[:, 1], 1e-6)
    for columns in ([], model.columns):
        np.testing.assert_array_equal(score(spark, uri, table, "double", PROBABILITY, columns), both[:, 1])
    np.testing.assert_array_equal(score(spark, uri, table, "array<double>", PROBABILITY), both)
    for result_type in (None, "double", "long", "string"):
        np.testing.assert_array_equal(score(spark, uri, table, result_type).astype(float), both[:, 1] >= 0.3)
    with pytest.raises(Exception, match="42 columns without names"):
        score(spark, uri, table, "double", PROBABILITY, list(rows.columns))


@pytest.mark.parametrize(
    "names, settings, flagged",
    [(("good", "bad"), {}, 0), (("a", "b"), {"positive": "a"}, 0), ((1, 0), {}, 1), ((False, True), {}, 1)],
)
def test_the_flagged_class_may_have_any_name(spark, home, names, settings, flagged):
    frame = customers(1500)
    frame["label"] = np.where(frame["usage"] + frame["age"] / 10 < 5, *names)  # the second name is the rarer
    frame.to_parquet("t.parquet")
    train("t.parquet", **BOOSTER, **settings)
    rows, model, uri = customers(100, seed=1), load().model, stored(home)
    expected = model.predict_proba(rows)[:, flagged]
    # Spark's own types for dates and money, and a text column with a dictionary.
    money = rows["spend"].map(lambda value: Decimal(f"{value:.2f}"), na_action="ignore")
    table = in_spark(spark, rows.assign(joined=rows["joined"].dt.date, spend=money).astype({"plan": "category"}))
    np.testing.assert_array_equal(score(spark, uri, table, "double", PROBABILITY), expected)
    np.testing.assert_array_equal(score(spark, uri, table), model.predict(rows))


def test_one_number_of_many_classes_needs_the_class_to_be_named(spark, home):
    frame = customers(1500)
    frame.assign(label=pd.cut(frame["usage"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])).to_csv("t.csv")
    train("t.csv", **BOOSTER)
    rows, uri = pd.read_csv("t.csv")[:100], stored(home)
    table, expected = in_spark(spark, rows), load().model.predict_proba(rows)
    np.testing.assert_array_equal(score(spark, uri, table, "array<double>", PROBABILITY), expected)
    named = PROBABILITY | {"positive": "mid"}
    np.testing.assert_array_equal(score(spark, uri, table, "double", named), expected[:, 2])

    def own_function(batches):
        served = mlflow.pyfunc.load_model(uri)
        for batch in batches:
            yield pd.DataFrame({"p": served.predict(batch, params={"predict_method": "predict_proba"})[:, 1]})

    np.testing.assert_array_equal(table.mapInPandas(own_function, "p double").toPandas()["p"], expected[:, 1])
    with pytest.raises(Exception, match=r"(?s)no flagged class.*high, low, mid"):
        score(spark, uri, table, "double", PROBABILITY)
    with pytest.raises(Exception, match="cannot hold what all_proba gives"):
        score(spark, uri, table, "double", {"predict_method": "all_proba"})


def test_a_server_that_spark_starts_must_be_told_which_probabilities(spark, home, months):
    """With an env_manager, a worker starts `mlflow models serve`, which inherits the worker's variables."""
    train(months[1], positive="leave", **BOOSTER)
    variables = spark.range(1).rdd.map(lambda _: dict(os.environ)).first()
    variables = environment(
        **{name: value for name, value in variables.items() if name.startswith(("SPARK_", "PYTHON_WORKER_"))}
    )
    rows, port = customers(20, seed=1).dropna().astype({"joined": str}), free_port()
    command = ["mlflow", "models", "serve", "-m", stored(home), "--env-manager", "local", "-h", "127.0.0.1", "-p", port]

    def ask(method):
        body = {"dataframe_split": rows.to_dict("split"), "params": {"predict_method": method}}
        return httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, trust_env=False).json()

    with running(*command, env=variables, log="serve.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        expected = load().model.predict_proba(rows)
        assert '"positive_proba"' in ask("predict_proba")["message"]
        assert ask("positive_proba")["predictions"] == expected[:, 0].tolist()
        assert ask("all_proba")["predictions"] == expected.tolist()
    with running(*command, env=environment(), log="serve.log"):  # one that the driver starts is an ordinary server
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        assert ask("predict_proba")["predictions"] == expected.tolist()
