from churn_core.runtime.names import match_columns


def test_an_exact_name_wins_and_a_column_is_matched_once():
    assert match_columns(["AGE", "age", "Job", "gone"], ["age", " job "]) == {"age": "age", "Job": " job "}
