"""Delimited text as people save it."""

import numpy as np
import pandas as pd
import pytest
from support import SHARED_DATA

from churn_core.errors import InputError
from churn_core.report.wording import notes_of
from churn_core.tables.compat import with_text
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import read_table

RAW = SHARED_DATA / "raw"
needs_shared = pytest.mark.skipif(not RAW.is_dir(), reason="the public data sets are not beside the repository")

CLEAN = "city,income,joined\nZürich,1234.5,2024-03-15\nNA,,2024-02-01\nKöln,-7.25,\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Zürich", "NA", "Köln"],
        "income": [1234.5, np.nan, -7.25],
        "joined": np.array(["2024-03-15", "2024-02-01", "NaT"], "datetime64[us]"),
    }
)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
MEASURES = "x,y\n" + "".join(f"{n}.5,a\n" for n in range(30))
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " ,\xa0"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Customers, March\n\n" + CLEAN,
    "padded title": "Customers,,\nExported:,2024-04-01,\n,,\n" + CLEAN,
    "comments": "# made by a script\n" + CLEAN + "# end\n",
    "empty rows": HEADER + "\n,,\n".join(ROWS) + "\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after data rows": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "repeated header": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "totals": CLEAN + "Total,1227.25,\n",
    "saved index": EXPECTED.to_csv(),
    "R row names": HEADER + "".join(f'"{n}",{row}' for n, row in enumerate(ROWS, 1)),
    "german": "city;income;joined\nZürich;1.234,50 €;15.03.2024\nNA;-;01.02.2024\nKöln;-7,25 €;\n",
    "american": 'city,income,joined\nZürich,"$1,234.50",3/15/24\nNA,#N/A,2/1/24\nKöln,($7.25),NULL\n',
    "aligned": "city    income joined\nZürich  1234.5 2024-03-15\n  NA  NA 2024-02-01\nKöln -7.25 NA \n",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
}


@pytest.fixture
def read(tmp_path):
    def read(content, options=None, **arguments):
        path = tmp_path / "data.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**(options or {})), **arguments)

    return read


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_same_frame(read, variant):
    pd.testing.assert_frame_equal(read(VARIANTS[variant]).frame, with_text(EXPECTED), check_exact=True)


def test_only_guesses_are_noted(read):
    assert read(CLEAN).notes == ()
    notes = " ".join(notes_of(read(VARIANTS["german"].encode("cp1252")).notes))
    assert all(flag in notes for flag in ("--sep", "--encoding", "--decimal", "--date-format"))


@pytest.mark.parametrize(
    "content, options, values",
    [
        ("x,y\n007,a\n7,b\n", {}, ["007", "7"]),
        ("x,y\n007,a\n7,b\n", {"number": ["X"]}, [7, 7]),
        ("x,y\n1234567890123456789,a\n1,b\n", {}, ["1234567890123456789", "1"]),
        ("x,y\n0,a\n1,b\n2,c\n4+,d\n", {}, ["0", "1", "2", "4+"]),
        ("x,y\nNone,1\nNA,2\n?,3\n", {}, ["None", "NA", None]),
        ("x,y\n1,a\nn/a,b\ninf,c\n-999.0,d\n", {"na": ["-999"]}, [1, None, None, None]),
        ("x,y\nTRUE,a\nfalse,b\n", {}, [1, 0]),
        ("x,y\n12.3%,a\n5%,b\n", {}, [0.123, 0.05]),
        ("x;y\n1.234;0,5\n12;1\n", {}, [1234, 12]),
        ("x;y\n1.234;0.5\n12;1\n", {}, [1.234, 12]),
        ("x;y\n1,234;a\n", {"decimal": ","}, [1.234]),
        ("x\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("x\nred wine\nrice, long\ntea\n", {}, ["red wine", "rice, long", "tea"]),
        ("x\nx\ny\n", {"skip_rows": 0}, ["x", "y"]),
        ("x,y,z\n(kg),,-\n1,a,2\n2,b,3\n", {}, [1, 2]),
        ("1,,\n2,a,b\n3,c,d\n", {"names": ["x,y,z"]}, [1, 2, 3]),
        ("x\n1\n\n0\n\n", {}, [1, None, 0]),
        ('x,y\n5" pipe,1\n"two\nlines",2\n', {}, ['5" pipe', "two\nlines"]),
        ('y, x\n1, "a, b"\n2, "c"\n', {}, ["a, b", "c"]),
        ('x,y\n"say \\"hi\\", twice",1\n', {}, ['say "hi", twice']),
        ("x,y\n01/02/2024,a\n", {"date_format": "%d/%m/%Y"}, [pd.Timestamp("2024-02-01")]),
        ("x,y\n01/02/2024,13/02/2024\n", {}, [pd.Timestamp("2024-02-01")]),
        ("0,1,2,x\n5,3,1,a\n4,4,2,b\n", {}, ["a", "b"]),
        ("1,a\n2,b\n", {"names": ["x,y"]}, [1, 2]),
        ("y,x\na,1\nb,2\n", {"names": ["x,y"]}, [1, 2]),
        ("x,y\nМосква,1\nСанкт-Петербург,2\n".encode("cp1251"), {}, ["Москва", "Санкт-Петербург"]),
    ],
)
def test_values(read, content, options, values):
    assert [None if pd.isna(value) else value for value in read(content, options).frame["x"]] == values


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("yes\nno\nyes\n", "no header"),
        ("x,y,x\n1,2,3\n", 'more than one column named "x"'),
        ("1,a\n2,b\n", "no header.*--names"),
        ("x,y\n1,2\n\n3,4,5\n6,7\n", "line 4: 3 cell"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "line 4: 2 cell"),
        ('x,y\n1,a\n2,"b\n3,c\n', "line 3: a quote"),
        ('x,y\n1,"a\n2,"b\n3,c\n', "line 2: a quote"),
        (MEASURES + "unknown,a\n", 'line 32: column "x".*--na "unknown".*--text "x"'),
        (MEASURES + '"1,5",a\n', 'line 32: column "x"'),
        ("x,y\n01/02/2024,a\n", '"01/02/2024".*--date-format'),
        ("x,y\n13/02/2024,a\n02/13/2024,b\n", "mixes day-first"),
        ("x;y\n1.234;a\n12;b\n", '"1.234".*--decimal'),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        pytest.param("x,y\n" + "a" * 2_000_000 + ",1\n", "cell of more than", id="huge cell"),
        pytest.param("a" * 9_000_000, "line of more than", id="huge line"),
        pytest.param(",".join(f"c{n}" for n in range(20_001)), "20,001 columns", id="too wide"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"(?s)data.txt.*{message}"):
        read(content)


def test_the_schema_fixes_kinds_and_spelling(read):
    schema = {"zip": "text", "joined": "date", "note": "text", "Age": "number", "gone": "number"}
    table = read("ZIP,joined,note, age ,Y\n10,,,4,1.0\n", schema=schema, verbatim=["y"])
    assert table.schema == {"zip": "text", "joined": "date", "note": "text", "Age": "number", "y": "text"}
    assert table.frame.loc[0, ["zip", "y"]].tolist() == ["10", "1.0"]
    with pytest.raises(InputError, match=r'line 3: column "Age".*"old"'):
        read("age,y\n4,a\nold,b\n", schema=schema)


def test_unwanted_columns_cannot_cause_a_refusal(read):
    assert read(MEASURES + "unknown,a\n", only=["Y", "gone"]).schema == {"Y": "text"}
    assert read(MEASURES + "unknown,a\n", ignore=["x"]).schema["x"] == "text"


@needs_shared
def test_bank_reads_as_it_is():
    table = read_table(RAW / "bank-additional-full.csv")
    assert table.frame.shape == (41_188, 21) and table.frame.loc[0, "euribor3m"] == 4.857
    assert list(table.schema.values()).count("number") == 10


@needs_shared
@pytest.mark.parametrize("file, rows, unknown", [("adult.data", 32_561, 1_836), ("adult.test", 16_281, 963)])
def test_adult_needs_only_names(file, rows, unknown):
    with pytest.raises(InputError, match="no header"):
        read_table(RAW / file)
    table = read_table(RAW / file, ReadOptions(names=list("abcdefghijklmno")))
    assert len(table.frame) == rows and table.frame["b"].isna().sum() == unknown
    assert list(table.schema.values()).count("number") == 6


@pytest.mark.parametrize("sep", [",", " "])
def test_a_bare_na_among_quoted_labels_is_missing_and_a_quoted_one_is_a_value(read, sep):
    text = '"n","m","y"\n1,2,"EU"\n2,3,NA\n3,4,"NA"\n'.replace(",", sep)
    assert read(text, verbatim=["y"]).frame["y"].fillna("-").tolist() == ["EU", "-", "NA"]
    assert read(text.replace('"', ""), verbatim=["y"]).frame["y"].tolist() == ["EU", "NA", "NA"]
    as_pandas_writes = 'n,y\n1,"Asia, Pacific"\n2,NA\n3,EU\n'
    assert read(as_pandas_writes, verbatim=["y"]).frame["y"].tolist() == ["Asia, Pacific", "NA", "EU"]
