"""What differs between pandas 2 and 3. No option of pandas is set, since the process is the user's.

On every version, dechurn's own text is `TEXT`. Never ask for the dtype "str": pandas 2 turns its gaps into "nan".
"""

import numpy as np
import pandas as pd
from pandas.api import types

from churn_core.runtime.values import PANDAS, USUAL_TEXT

# Arrow strings whose gap is NaN, which pandas 3 calls "str".
TEXT = pd.StringDtype("pyarrow_numpy") if PANDAS < (2, 3) else pd.StringDtype("pyarrow", np.nan)


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.StringDtype) and values.dtype.na_value is not pd.NA


def holds_strings(values: pd.Series) -> bool:
    """Whether it is text in any of the types that pandas has for it."""
    return isinstance(values.dtype, pd.StringDtype) or (
        values.dtype == object and types.infer_dtype(values) == "string"
    )


def with_text(frame: pd.DataFrame) -> pd.DataFrame:
    """With strings as `TEXT`, whichever pandas made, wrote or read them."""
    return frame.astype({name: TEXT for name, values in frame.items() if holds_strings(values)})


def with_usual_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype({name: USUAL_TEXT for name, values in frame.items() if is_text(values)})
