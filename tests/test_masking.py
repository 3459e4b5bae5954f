"""What counts as a secret, and how settings and errors show one."""

import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from typer.testing import CliRunner

from churn_core.config import InitSettings, TrainSettings
from churn_core.deployments.cli import app
from churn_core.deployments.starter import write_config
from churn_core.errors import InputError, told
from churn_core.learners.presets import make_learner
from churn_core.runtime.masking import without_secrets
from churn_core.settings_file import load_settings
from churn_core.tables.sources import display_name
from churn_core.tasks.secrecy import masked_errors

RUN = {"data": "t.csv", "model": "m"}
URLS = {
    "postgresql://me:S3/C@R?E#T@db:5432/runs": None,
    "postgresql://me:S3/CR?E#T@db:5432/runs": "postgresql://me:***@db:5432/runs",
    "postgresql://me:12/S3C@RET@db/runs": "postgresql://me:***@db/runs",
    "postgresql://me:my S3CRET@db/runs": "postgresql://me:***@db/runs",
    "redis://:S3CRET@db": "redis://:***@db",
    "https://S3CRET@host/t.csv": "https://***@host/t.csv",
    "https://S3/CRET@host.example/t.csv": "https://***@host.example/t.csv",
    "https://S3CRET:x-oauth-basic@host/t.csv": "https://***:***@host/t.csv",
    "https://host/t.csv?to=a@b.example&sig=S3CRET": "https://host/t.csv?***",
    "https://host:8443/t.csv?to=a@b.example&sig=S3CRET": None,
    "https://host/t.csv#access_token=S3CRET": "https://host/t.csv#***",
    "zip://t.csv::https://me:S3CRET@host/a.zip": "zip://t.csv::https://me:***@host/a.zip",
}
SECRET_PAIRS = [
    *(f"{name}=S3CRET" for name in ("api_key", "token", "password", "secret", "step__api_key", "hfToken", "API_KEY")),
    "client={'timeout': 3, 'headers': {'X-Api-Key': 'S3CRET'}}",
    'client={"verify":true,"password":"S3CRET"}',
    "headers=[('Authorization', 'Bearer S3CRET')]",
    "credentials={'user': 'me', 'pin': 'S3CRET'}",
    "endpoint=https://me:S3CRET@host/v1",
    "dsn=host=db password=S3CRET",
]


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr("churn_core.runtime.masking.remembered", set())


@pytest.mark.parametrize("url", URLS)
def test_a_url_keeps_all_but_its_secrets(url):
    shown = without_secrets(url)
    assert shown == (URLS[url] or shown) == without_secrets(shown)
    assert not any(part in shown + display_name(url) for part in ("S3", "RET"))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(*[st.text("Z9/@?#:=&%+'\",", max_size=8)] * 2, st.sampled_from(["{}", "At '{}': no", '{{"a":"{}"}}']))
def test_no_part_of_any_password_or_query_shows(password, query, sentence):
    url = f"https://me:{password}@host/t.csv?k={query}Z"
    assert not {"Z", "9"} & set(without_secrets(sentence.format(url)))


def test_a_query_is_masked_beyond_a_space():
    run = TrainSettings(model="m", data=(url := "https://host/t.csv?name=my file&sig=S3CRET"))
    assert without_secrets(f"Cannot read {url} today.") == "Cannot read https://host/t.csv?*** today."
    assert "S3CRET" not in run.model_dump_json() + str(run.model_dump()) + display_name(url)


def test_what_is_no_secret_is_left_alone():
    pairs = ["tokenizer=word", "token_pattern=a+?", "max_tokens=5000", "keys=['a']", "sort_key=date", "token=None"]
    assert json.loads(TrainSettings(**RUN, param=pairs).model_dump_json())["param"] == pairs
    places = ["models:/m@champion", "sqlite:////a@b/mlflow.db", "s3://b/v@1/t.csv", "http://host:80 wrote to a@b"]
    assert [without_secrets(text) for text in pairs + places] == pairs + places


@pytest.mark.parametrize("pair", SECRET_PAIRS)
def test_a_secret_parameter_is_whole_for_programs_and_masked_wherever_it_is_shown(pair):
    run = TrainSettings(**RUN, param=[pair, "alpha=3"])
    for shown in (run.model_dump_json(), str(run.model_dump()["param"]), repr(run), told(KeyError("no S3CRET"))):
        assert "S3CRET" not in shown
    assert "alpha=3" in run.model_dump_json()
    assert json.loads(json.dumps(run.model_dump()))["param"] == [pair, "alpha=3"]  # as a run's key takes it
    assert TrainSettings(**run.model_dump()).hyper_parameters == run.hyper_parameters


def test_errors_do_not_echo_a_secret():
    with pytest.raises(InputError, match="NAME=VALUE") as nameless:
        load_settings(TrainSettings, **RUN, param=["api_key", "S3CRET"])
    with pytest.raises(ValidationError) as in_python:
        TrainSettings(**RUN, param=["S3CRET"])
    usage = CliRunner().invoke(app, ["train", "t.csv", "api_key=S3CRET"])
    with pytest.raises(InputError, match="Bad hyper-parameter") as bad:
        make_learner("ridge", TrainSettings(**RUN, param=["solver={'token': 'S3CRET'}"]).hyper_parameters)
    assert "api_key=***" in usage.output
    assert "S3CRET" not in f"{nameless.value} {in_python.value} {bad.value}"
    assert "S3CR" not in told(ValueError("x" * 270 + " https://me:S3CRET@host"))
    assert "CRET" not in without_secrets('At postgresql://me:S3@CRET@db: no host "CRET@db"')


@pytest.mark.parametrize("error", [KeyError("s3://b?k=S3CRET"), OSError(2, "No such file", "s3://b?k=S3CRET")])
def test_a_task_fails_with_masked_text(error):
    with pytest.raises(Exception, match=r"s3://b\?\*\*\*"), masked_errors():
        raise error


def test_a_config_with_a_secret_is_private(tmp_path):
    url = "memory://me:S3CRET@bucket/t.csv"
    pd.DataFrame({"x": [1, 2], "label": ["a", "b"]}).to_csv(url, index=False)
    write_config(InitSettings(data=url), tmp_path / "dechurn.toml")
    assert not (tmp_path / "dechurn.toml").stat().st_mode & 0o077
