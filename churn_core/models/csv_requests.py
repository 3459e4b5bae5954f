"""Let MLflow's scoring server take text/csv.

It asks the signature for a pandas type for each column, and `any` has none. No other signature would do: MLflow's own
types refuse ordinary frames, and with them or with none, pandas reads the category NA as a gap. So the model lends the
server a parser. Its requirements pin the MLflow that it was saved with.
"""

import io
import sys
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from churn_core.models.model import Classifier
from churn_core.tables.cells import as_text
from churn_core.tables.frames import read_frame
from churn_core.tables.given import as_given, twin
from churn_core.tables.schema import match_columns

# The name of such a request's index, which is all that MLflow passes on besides the model's columns.
CSV_ROW = "row of a CSV request"


def lend_parser() -> None:
    """Does nothing in a process that is no scoring server, and leaves other kinds of signature to MLflow."""
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    if (usual := getattr(server, "parse_csv_input", None)) is None or usual.__module__ == __name__:
        return

    def parse(csv_input: Any, schema: Any = None) -> pd.DataFrame:
        if schema is None or any(column["type"] != "any" for column in schema.to_dict()):
            return usual(csv_input, schema)
        try:
            return _cells(csv_input.read(), schema.input_names())
        except ValueError as error:
            raise server.MlflowException.invalid_parameter_value(
                f"Cannot read the request: {error}. Send a header and rows of equal length, separated by commas."
            ) from error

    server.parse_csv_input = parse


def _cells(text: str, columns: list[str]) -> pd.DataFrame:
    data = text.encode() + b"\n"
    options = (
        pyarrow.csv.ReadOptions(block_size=len(data), use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
    )
    header = pyarrow.csv.open_csv(io.BytesIO(data), *options).schema.names
    found = match_columns(columns, header)
    if repeated := [name for name in found.values() if header.count(name) > 1]:
        raise ValueError(f'the column "{repeated[0]}" is there twice')
    as_words = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pa.large_string()))
    table = pyarrow.csv.read_csv(io.BytesIO(data), *options, as_words)
    return table.select(list(found.values())).rename_columns(list(found)).to_pandas().rename_axis(CSV_ROW)


def as_from_a_file(cells: pd.DataFrame, model: Classifier) -> pd.DataFrame:
    """A request's text as the file reader would hand it to this model: with twins, if it has code of the user's."""
    cells, schema, conventions = cells.reset_index(drop=True), model.schema, model.conventions
    if not model.takes_raw:
        return cells
    columns = {name: as_text(cells[name]) for name in cells} | dict(read_frame(cells, schema, conventions).items())
    for name in cells:
        comma = "," in (conventions.styles.get((name, mark)) for mark in ",.")
        words, is_text = pa.array(cells[name].to_numpy(), pa.large_string()), schema.get(name) == "text"
        given = as_given(words, columns[name], native=None, is_text=is_text, comma=comma, na=conventions.na)
        if given is not None:
            columns[twin(name)] = given
    return pd.DataFrame(columns)
