"""Errors that say what went wrong and what to do about it. They are defined in `runtime`, which raises them too."""

from churn_core.runtime.errors import DechurnError, InputError, in_shell, listed, told

__all__ = ["DechurnError", "InputError", "in_shell", "listed", "told"]
