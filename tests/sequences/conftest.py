import pytest

pytest.register_assert_rewrite("sequences.expected", "sequences.world")
