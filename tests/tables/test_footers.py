import pytest
from support import figures

from churn_core.report.wording import notes_of
from churn_core.tables.loading import read_dataset
from churn_core.tables.reading import read_table
from churn_core.tables.roles import DataOptions

LOANS = "loan,amount,label\n" + "".join(f"L{n},{n}.5,{n % 2}\n" for n in range(40))


@pytest.mark.parametrize(
    "footer",
    [
        "Total (40 loans),800,20",
        "Sum,800,20",
        "GRAND TOTAL:,800,20",
        "Gesamtergebnis,800,20",
        "Total,800,20\nSource: the bank's export",
        "Total,800,20\n\nLoan book as of March,,",
        "Total,800,20\nPrepared by the risk team",
        "Total,800,20\nAverage,20,0.5",
        ",Total,20",
        "Total,800,20\nSource: Bank, Risk, 2024",
        "Sum,,",
        "Total amount,800,20",
        "All,800,20",
        "Source: the bank's export,,",
    ],
)
def test_totals_and_notes_below_a_table_are_left_out_with_a_note(tmp_path, footer):
    (tmp_path / "t.csv").write_text(f"{LOANS}{footer}\n")
    table = read_table(tmp_path / "t.csv")
    assert (len(table.frame), table.frame["label"].max()) == (40, 1)
    assert figures(table.notes, "footer") == {"unit": "line", "start": 42}


@pytest.mark.parametrize(
    "rows",
    [
        "Total Energies,3,1",
        "Sumatra,3,1",
        "Average,3,1",
        "Total,3,1\nTotal,4,0",
        "Sum,3,1\nL,4,0",
        "Somme,41,1",
        "SUM 99,3,1",
        "Gesamtschule,3,0",
        "Total 5W-30,3,1",
    ],
)
def test_rows_that_only_resemble_totals_stay(tmp_path, rows):
    (tmp_path / "t.csv").write_text(f"{LOANS}{rows}\n")
    assert len(read_table(tmp_path / "t.csv").frame) == 41 + rows.count("\n")


@pytest.mark.parametrize(
    ("row", "classes", "note"),
    [(row, [0, 1], "is a total of those above") for row in ("Razem,800,20", ",800,40", "Média,20,0.5")],
)
def test_a_label_that_adds_up_the_others_is_no_class_in_any_language(tmp_path, row, classes, note):
    (tmp_path / "t.csv").write_text(f"{LOANS}{row}\n")
    dataset = read_dataset(DataOptions(data=str(tmp_path / "t.csv"), target="label"))
    assert dataset.classes.tolist() == classes
    assert note in " ".join(notes_of(dataset.notes))
