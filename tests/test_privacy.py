import os

import pytest

from churn_core.deployments.messages import report_path
from churn_core.registry.connection import open_store


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def shared(path):
    return path.stat().st_mode & 0o077


@pytest.mark.parametrize(("before", "after"), [(0o755, 0), (0o777, 0), (0o750, 0o050), (0o2775, 0o070)])
def test_a_home_is_closed_unless_it_was_shared_with_a_group(home, before, after):
    home.chmod(before)
    with open_store():
        assert shared(home) == after


def test_a_new_home_and_a_temporary_report_are_private(tmp_path, monkeypatch):
    from churn_core.privacy import make_home

    monkeypatch.setenv("DECHURN_HOME", str(tmp_path / "new" / "home"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    make_home()
    assert not shared(tmp_path / "new" / "home") and not shared(report_path(None).parent)


def test_in_a_folder_with_other_things_only_ours_are_closed(home):
    (home / "notes.txt").touch()
    with open_store():
        assert {path.name for path in (home, *home.iterdir()) if shared(path)} == {"home", "notes.txt"}
