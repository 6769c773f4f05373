"""Whether a formula recovers a law, by SRBench's rule (La Cava et al., 2021).

With its constants rounded to three significant digits, it must differ from the law by a constant or
by a constant factor, and SymPy must be able to show that. The law's constants are rounded alike. A
variable whose values are all positive is declared so.

Constants that were fitted to noisy rows do not have three right digits. For such formulas there is
`has_same_form`. `has_right_values` and `is_short` are a rule that needs no algebra.
"""

import functools

import numpy as np
import sympy
from joblib.externals.loky import ProcessPoolExecutor
from scipy.optimize import least_squares

_NEGLIGIBLE = 1e-4  # an added constant below this is 0, as in SRBench
SECONDS = 20  # for each of SymPy's two tries; no answer counts as no


def rounded(expression):
    """Each decimal becomes an exact fraction with three significant digits."""
    numbers = expression.atoms(sympy.Float)
    return expression.xreplace({each: sympy.Rational(f"{float(each):.3g}") for each in numbers})


def _decimal(expression):
    """Numbers such as 2*pi and 1/3 as decimals."""
    return sympy.nfloat(expression.xreplace({sympy.pi: sympy.pi.evalf()}), exponent=True)


def _is_constant(expression):
    return not sympy.simplify(expression).free_symbols


def _correlates(formula, law, table):
    """A quick test on the rows, so that SymPy is asked only about near misses."""
    with np.errstate(all="ignore"):
        ours, theirs = (
            sympy.lambdify(list(table), each)(*table.to_numpy().T) + np.zeros(len(table))
            for each in (formula, law)
        )
    if not (np.isfinite(ours).all() and ours.std()):
        return False
    return abs(np.corrcoef(ours, theirs)[0, 1]) > 0.99


def _agree(formula, law, positive, keeps_fractions):
    symbols = {sympy.Symbol(name): sympy.Symbol(name, positive=True) for name in positive}
    offset, rest = formula.as_coeff_Add()
    formula = rest if abs(offset) < _NEGLIGIBLE else formula
    pair = [each.xreplace(symbols) for each in (formula, law)]
    ours, theirs = (rounded(each if keeps_fractions else _decimal(each)) for each in pair)
    return _is_constant(ours / theirs) or _is_constant(ours - theirs)


@functools.cache
def _worker():
    """A private executor, not loky's shared one, which joblib cannot use after another caller."""
    return ProcessPoolExecutor(1)


def recovers(formula, law, table):
    """Whether the formula is the law. Both are SymPy expressions of the table's columns."""
    if not formula.free_symbols or not _correlates(formula, law, table):
        return False
    positive = [name for name in table if table[name].min() > 0]
    # Fractions stay exact on a first try: 1/(1 - x/3) is 3/(3 - x), but not with 0.333.
    return any(_agree_in_time(formula, law, positive, keeps) for keeps in (True, False))


def _agree_in_time(*given):
    try:
        return _worker().submit(_agree, *given).result(SECONDS)
    except TimeoutError:
        _worker().shutdown(kill_workers=True)
        _worker.cache_clear()
        return False


def _free_constants(expression, values):
    """The expression with a symbol for each number but signs and exact exponents."""
    if expression.is_Number and abs(expression) != 1:
        symbol = sympy.Dummy()
        values[symbol] = float(expression)
        return symbol
    if (
        expression.is_Pow
        and float(2 * expression.exp if expression.exp.is_Number else 0.5) % 1 == 0
    ):
        return _free_constants(expression.base, values) ** expression.exp
    parts = [_free_constants(each, values) for each in expression.args]
    return expression.func(*parts) if parts else expression


def _length(expression):
    return sum(each.is_Symbol for each in sympy.preorder_traversal(_free_constants(expression, {})))


def has_same_form(formula, law, table):
    """Whether other constants make the formula the law, and it has no constant or term to spare."""
    longest = max(_length(each) for each in (law, sympy.expand(law)))
    if formula.free_symbols != law.free_symbols or _length(formula) > longest + 1:
        return False
    start, columns = {}, table.to_numpy().T
    form = _free_constants(formula, start)
    function = sympy.lambdify([*sympy.symbols(list(table)), *start], form)
    truth = sympy.lambdify(list(table), law)(*columns)

    def errors(constants):
        with np.errstate(all="ignore"):
            return np.nan_to_num((function(*columns, *constants) - truth) / truth.std(), nan=1e6)

    if not start:
        return bool(np.abs(errors(())).max() < 1e-5)
    fit, constants = least_squares(errors, list(start.values()), "3-point", x_scale="jac"), {}
    _free_constants(law, constants)
    # Constants that can be merged count once, and each term of the law may have a factor.
    rank = np.linalg.matrix_rank(fit.jac / (np.linalg.norm(fit.jac, axis=0) + 1e-300), 1e-5)
    allowed = max(len(constants), len(sympy.Add.make_args(sympy.expand(law))))
    vanishes = np.abs(fit.jac * fit.x).max(axis=0).min() < 1e-5
    return bool(np.abs(fit.fun).max() < 1e-5 and rank <= allowed and not vanishes)


def has_right_values(predictions, truth):
    """Whether nine in ten predictions are right to 1e-6, of their size or else of a typical one."""
    sizes = np.maximum(np.abs(truth), np.median(np.abs(truth)))
    return bool(np.mean(np.abs(predictions - truth) <= 1e-6 * sizes) >= 0.9)


def is_short(formula, law):
    """Whether a formula has at most twice the nodes of the law, and five more."""
    ours, theirs = (sum(1 for _ in sympy.preorder_traversal(each)) for each in (formula, law))
    return ours <= 2 * theirs + 5
