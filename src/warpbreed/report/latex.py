"""Formulas as LaTeX, for a document that loads amsmath."""

from collections.abc import Sequence

from warpbreed.expressions.formula import Formula
from warpbreed.report.typesetting import GREEK, typeset

_COMMANDS = {letter: rf"\{name}" for name, letter in GREEK.items()}
_SIGNS = {"*": r"\cdot", "x": r"\times", "neg": "-"}
_SPELLED = {"\\": "backslash", "^": "asciicircum", "~": "asciitilde"}
_SPELLED |= {"<": "less", ">": "greater", "|": "bar"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: rf"\text{name}{{}}" for character, name in _SPELLED.items()}
    | {letter: f"${command}$" for letter, command in _COMMANDS.items()}  # pdfLaTeX has no Greek
)


class Latex:
    """The `Notation` that writes LaTeX."""

    breaks_lines = False

    def number(self, digits: str) -> str:
        return digits

    def letter(self, letter: str) -> str:
        return _COMMANDS.get(letter, letter)

    def words(self, text: str) -> str:
        return rf"\text{{{text.translate(_ESCAPES)}}}"

    def sign(self, sign: str) -> str:
        return _SIGNS.get(sign, sign)

    def function(self, name: str) -> str:
        return rf"\{name}"

    def fenced(self, left: str, inside: str, right: str) -> str:
        return rf"\left{left}{inside}\right{right}"

    def fraction(self, above: str, below: str) -> str:
        return rf"\frac{{{above}}}{{{below}}}"

    def power(self, base: str, exponent: str) -> str:
        return f"{base}^{{{exponent}}}"

    def subscript(self, base: str, below: str) -> str:
        return f"{base}_{{{below}}}"

    def root(self, inside: str) -> str:
        return rf"\sqrt{{{inside}}}"

    def cases(self, then: str, test: str, otherwise: str) -> str:
        lines = rf"{then} & \text{{if }} {test} \\ {otherwise} & \text{{otherwise}}"
        return rf"\begin{{cases}} {lines} \end{{cases}}"


def to_latex(formula: Formula, names: Sequence[str]) -> str:
    return " ".join(typeset(formula, names, Latex()))
