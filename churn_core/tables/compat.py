"""Hide the differences between pandas 2 and 3. No pandas option is set, since the process is the user's.

On every version, dechurn holds text as `TEXT`. Never ask for the dtype "str": pandas 2 turns missing values into "nan".
"""

import numpy as np
import pandas as pd
from pandas.api import types

from churn_core.runtime.values import PANDAS, USUAL_TEXT

# Arrow strings whose missing value is NaN, which pandas 3 calls "str".
TEXT = pd.StringDtype("pyarrow_numpy") if PANDAS < (2, 3) else pd.StringDtype("pyarrow", np.nan)


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.StringDtype) and values.dtype.na_value is not pd.NA


def holds_strings(values: pd.Series) -> bool:
    """Return whether the column is text, in any of the dtypes that pandas has for it."""
    return isinstance(values.dtype, pd.StringDtype) or (
        values.dtype == object and types.infer_dtype(values) == "string"
    )


def with_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with its string columns as `TEXT`, whichever version of pandas made, wrote or read them."""
    return frame.astype({name: TEXT for name, values in frame.items() if holds_strings(values)})


def with_usual_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype({name: USUAL_TEXT for name, values in frame.items() if is_text(values)})
