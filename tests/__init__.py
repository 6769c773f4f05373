"""The tests. A folder tests the package of its name, and `helpers` has what they share."""

import pytest

pytest.register_assert_rewrite("tests.helpers")
