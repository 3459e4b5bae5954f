"""Every row of a folder or a glob is read once, or the table is refused."""

import os
from pathlib import Path

import pytest

from churn_core.errors import InputError
from churn_core.tables.reading import read_table

pytestmark = pytest.mark.usefixtures("folder")


def write(*paths):
    for number, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(f"x,y\n{number},a\n")


@pytest.mark.parametrize("source", ["t", "t/*", "t/*/p.csv", "t/**", "t/**/*.csv", "t/**/**/p.csv"])
def test_a_link_is_followed_but_never_to_rows_that_were_read(source):
    write("t/month=1/p.csv", "t/month=2/p.csv", "elsewhere/p.csv")
    for link, target in {"month=3": "elsewhere", "latest": "t/month=2", "month=1/up": "t"}.items():
        Path("t", link).symlink_to(Path(target).resolve())
    assert read_table(source).frame[["x", "month"]].to_numpy().tolist() == [[0, 1], [1, 2], [2, 3]]


def test_a_link_to_nothing_is_refused():
    write("t/month=1/p.csv")
    Path("t/month=2").symlink_to("/nonexistent")
    with pytest.raises(InputError, match="month=2 is a link"):
        read_table("t")


@pytest.mark.parametrize("source", ["t", "t/*/p.csv"])
def test_a_folder_that_cannot_be_listed_is_refused(source, monkeypatch):
    write("t/month=1/p.csv", "t/month=2/p.csv")
    Path("t/month=2").chmod(0)
    if os.geteuid() == 0:  # root may list anything
        usual = os.scandir
        monkeypatch.setattr(os, "scandir", lambda path: usual("/dev/null" if path.endswith("=2") else path))
    with pytest.raises(InputError, match=r"Cannot list .*month=2"):
        read_table(source)
    Path("t/month=2").chmod(0o700)


@pytest.mark.parametrize("source", ["lake", "lake/t", "lake/t/data", "lake/t/data/*.csv", "lake/*/data/*.csv", "link"])
@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_no_part_of_a_table_with_a_log_is_read_as_plain_files(source, log, name):
    write("lake/t/data/replaced.csv", "lake/t/data/current.csv", f"lake/t/{log}")
    Path("link").symlink_to(Path("lake/t/data").resolve())
    with pytest.raises(InputError, match=name):
        read_table(source)


def test_an_ordinary_folder_may_be_called_metadata():
    write("t/p.csv", "t/metadata/readme.md")
    assert len(read_table("t").frame) == 1


def test_a_folder_with_brackets_in_its_name_is_no_pattern():
    write("run[1]/p.csv", "run1/p.csv")
    assert read_table("run[1]/*.csv").frame["x"].tolist() == [0]
