import pandas as pd
import pytest
from support import codes

from churn_core.errors import InputError
from churn_core.report.wording import notes_of
from churn_core.tables.compat import TEXT
from churn_core.tables.labels import read_labels


def labels(values, **options):
    return read_labels(pd.Series(values, dtype=TEXT, name="label"), **options)


@pytest.mark.parametrize("values", [["0", "1"], ["0.0", "1.0"], ["False", "True"], ["FALSE", "TRUE"], ["0,0", "1,0"]])
def test_respelled_labels_are_the_known_classes(values):
    found = labels(values, known=[0, 1])
    assert found.classes.tolist() == [0, 1]
    assert found.codes.tolist() == [0, 1]


def test_codes_with_leading_zeros_stay_distinct_classes():
    assert labels(["007", "7", None]).codes.tolist() == [1, 0, -1]


def test_case_is_merged_with_a_note_unless_labels_are_exact():
    merged = labels(["Yes", "yes", "yes", "no"])
    assert merged.classes.tolist() == ["no", "yes"]
    assert set(codes(merged.notes)) == {"merged-labels"}
    assert len(labels(["Yes", "yes", "no"], exact=True).classes) == 3


def test_near_miss_spellings_are_refused_until_mapped():
    with pytest.raises(InputError, match=r"--label-map .>50K\.=>50K."):
        labels([">50K.", "<=50K"], known=["<=50K", ">50K"])
    assert labels([">50K."], known=[">50K"], renames={">50K.": ">50K"}).classes.tolist() == [">50K"]


def test_a_continuous_target_is_refused():
    with pytest.raises(InputError, match="continuous"):
        labels([f"{n / 7:.2f}" for n in range(50)] * 5)


def test_sparse_labels_of_many_known_classes_are_not_taken_for_ids():
    names = [f"c{n}" for n in range(100)]
    assert len(labels(names, known=names).classes) == 100


@pytest.mark.parametrize(
    ("values", "options", "codes", "note"),
    [
        (["0", "1", "NA"], {}, [0, 1, -1], "read as no label"),
        (["No", "Yes", "NULL"], {}, [0, 1, -1], "read as no label"),
        (["APAC", "EU", "NA"], {}, [0, 1, 2], ""),
        (["no", "yes", "N/A"], {"known": ["N/A", "no", "yes"]}, [1, 2, 0], ""),
        (["0", "1", ".", ".A", "-"], {}, [0, 1, -1, -1, -1], "read as no label"),
        (["bad", "good", ".", "NULL"], {}, [0, 1, -1, -1], "read as no label"),
        (["1", "2", "none"], {}, [0, 1, 2], ""),
        (["+", "-"], {}, [0, 1], ""),
        (["no", "yes", "N/A"], {"exact": True}, [1, 2, 0], ""),
    ],
)
def test_a_mark_for_missing_is_no_class_beside_numbers_or_yes_and_no(values, options, codes, note):
    found = labels(values, **options)
    assert found.codes.tolist() == codes
    assert note in "".join(notes_of(found.notes))
