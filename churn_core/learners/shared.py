"""Forms of a table, such as its bins, that are costly to make and that several fits use."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
BINS = "bins"


class SharedForms:
    """Makes each form once, for all threads. A pickled copy starts empty."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._forms: dict[str, tuple[Any, Any]] = {}

    def get(self, name: str, table: Any, make: Callable[[], T]) -> T:
        with self.lock:
            if name not in self._forms or self._forms[name][0] is not table:
                self._forms[name] = table, make()
            return self._forms[name][1]

    def put(self, name: str, table: Any, form: Any) -> None:
        self._forms[name] = table, form

    def keep_only(self, *names: str) -> None:
        self._forms = {name: form for name, form in self._forms.items() if name in names}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SharedForms, ()
