"""We read Prefect's settings without importing it, so these tests hold our reading to its own."""

import os
from pathlib import Path

import pytest
from prefect.settings.models.api import APISettings
from support import free_port

from churn_core.deployments.prefect_settings import team_url
from churn_core.deployments.servers import PrefectServer
from churn_core.errors import DechurnError, InputError


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def assert_found(url, source=""):
    found = team_url()
    assert (found and found.value) == (APISettings().url or None) == url
    assert not found or source in found.source


def profiles(path, **urls):
    tables = "".join(f'[profiles.{name}]\nPREFECT_API_URL = "{url}"\n' for name, url in urls.items())
    Path(path).write_text(f'active = "{next(iter(urls))}"\n{tables}')


def test_each_source_overrides_those_before_it(monkeypatch):
    assert_found(None)
    profiles("profiles.toml", work="active", play="named")
    assert_found("active", 'the profile "work" in ')
    monkeypatch.setenv("PREFECT_PROFILE", "play")
    assert_found("named", 'the profile "play" in ')
    profiles("elsewhere.toml", play="elsewhere")
    Path("pyproject.toml").write_text('[tool.prefect]\nprofiles_path = "elsewhere.toml"')
    assert_found("elsewhere", "elsewhere.toml")
    Path("pyproject.toml").write_text('[tool.prefect]\napi.url = "pyproject"')
    assert_found("pyproject", "pyproject.toml")
    Path("prefect.toml").write_text('[api]\nurl = "toml"')
    assert_found("toml", "prefect.toml")
    Path(".env").write_text("NAME=env\nexport prefect_api_url='dot${NAME}'  # a comment")
    assert_found("dotenv", ".env")
    monkeypatch.setenv("PREFECT_API_URL", "variable")
    assert_found("variable", "environment variable")
    monkeypatch.setenv("PREFECT_API_URL", "")
    assert_found(None)


def test_a_virtual_environment_called_env_is_not_a_file():
    Path(".env").mkdir()
    assert_found(None)


def test_a_missing_profile_is_not_passed_over_in_silence(monkeypatch, capsys):
    monkeypatch.setenv("PREFECT_PROFILE", "wrok")
    assert_found(None)
    assert 'no Prefect profile "wrok"' in capsys.readouterr().err


def test_a_broken_file_is_named_unless_the_local_server_is_forced(monkeypatch):
    Path("prefect.toml").write_text("[api")
    with pytest.raises(InputError, match=r"Cannot read .*prefect\.toml"):
        team_url()
    monkeypatch.setenv("PREFECT_API_URL", "")
    assert team_url() is None


def test_a_server_that_is_down_is_named_with_its_source_and_the_way_out():
    from prefect.settings import PREFECT_API_URL, temporary_settings

    url = f"http://me:hunter2@127.0.0.1:{free_port()}/api"
    with temporary_settings({PREFECT_API_URL: url}), pytest.raises(DechurnError) as caught:
        PrefectServer(url, source="prefect.toml").wait()
    assert "(from prefect.toml)" in caught.value.cause
    assert 'PREFECT_API_URL=""' in caught.value.remedy
    assert "hunter2" not in str(caught.value)
