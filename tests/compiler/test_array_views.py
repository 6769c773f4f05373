"""Compiled code gives a view of an array where NumPy does, and a copy where NumPy does."""

import pytest

import warpbreed as wb
from tests.helpers.compiling import assert_same_as_python, define

FOUR = wb.Reals(-2, 2, size=4)


@pytest.mark.parametrize(
    "part",
    [
        "y",
        "y.T",
        "y.T.T",
        "y[::2]",
        "y[::-1]",
        "y[:, 1]",
        "y[:, ::2]",
        "y[:, None]",
        "y[:1].T",
        "y[int(x[0] > 0)]",
        "y.T.reshape(2, 2, 4)[0]",
    ],
)
def test_a_change_reaches_the_original_only_through_a_view(device, part, tmp_path):
    text = f"""def f(x):
    y = np.outer(x, x + 1)
    v = {part}
    a, b, c = v.ravel(), v.reshape(-1), np.reshape(v, (2, -1))
    d, e = np.ascontiguousarray(v), np.atleast_2d(v)
    a += 1; b += 2; c += 4; d += 8; e += 16; v *= 2
    return y.sum(), a.sum(), b.sum(), c.sum(), d.sum(), e.sum()"""
    assert_same_as_python(device, define(tmp_path, text), FOUR)


@pytest.mark.parametrize(
    "body",
    [
        "y = np.outer(x, x); z = np.diag(y); y[0, 0] = 5; return z.sum()",
        "y = x * 2; z = np.atleast_1d(y); z[0] = 5; return y[0]",
        "y = np.zeros((3, 3)); z = y.T.ravel(); z[0] = x[0]; return y.sum(), z.sum()",
        "a = [x[0] * i for i in range(30)]; a[1] = 2; z = np.ravel(a); z[0] = 4; return a[0], z[0]",
    ],
)
def test_other_views_and_copies(device, body, tmp_path):
    assert_same_as_python(device, define(tmp_path, f"def f(x):\n    {body}"), FOUR)
