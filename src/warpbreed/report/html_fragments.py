"""The HTML for a pick and its front, which both the report and notebooks show."""

from collections.abc import Sequence
from html import escape

from warpbreed.expressions.printing import escape_unprintable, formula_text, truncate
from warpbreed.report.front_table import metrics
from warpbreed.report.mathml import equation_html
from warpbreed.report.pick_notes import pick_notes
from warpbreed.symbolic.model import TargetModel

_MAX_FORMULA_LENGTH = 2000  # characters in a row of the table

# Colours are inherited or translucent, to suit a notebook's theme.
FRONT_STYLE = """
.wb-equation { font-size: 1.35em; line-height: 2; padding: .5em 0; overflow: auto hidden; }
.wb-equation math { margin: .2em 0; }
.wb-equation mtd { text-align: left; }
.wb-equation code { display: block; font-size: .65em; line-height: 1.5; overflow-wrap: anywhere; }
.wb-front { overflow-x: auto; }
.wb-front table { border-collapse: collapse; width: 100%; table-layout: auto; margin: 0; }
.wb-front table th, .wb-front table td {
  padding: .35em .7em; text-align: right; white-space: nowrap; vertical-align: baseline;
  font-variant-numeric: tabular-nums; border-bottom: 1px solid #8883;
}
.wb-front table tr > :last-child {
  text-align: left; white-space: normal; overflow-wrap: anywhere; width: 100%; min-width: 18em;
}
.wb-front table tr.wb-pick { background: #d9620f22; box-shadow: inset 3px 0 #d9620f; }
.wb-front code { background: none; font-size: .9em; }
"""


def text_html(text: str) -> str:
    return escape(escape_unprintable(text))


def pick_html(model: TargetModel) -> str:
    equation = equation_html(model.formula(), model.names, model.target)
    lines = "".join(f"<p>{text_html(line)}</p>" for line in pick_notes(model))
    return f'<div class="wb-equation">{equation}</div>{lines}'


def front_html(model: TargetModel) -> str:
    names, rows = model.names, []
    for index, entry in enumerate(model.front):
        is_pick = index == model.pick
        formula = text_html(truncate(formula_text(entry.formula, names), _MAX_FORMULA_LENGTH))
        cells = (
            f"<b>pick</b> {index}" if is_pick else index,
            entry.size,
            *metrics(model, entry).values(),
            f"<code>{formula}</code>",
        )
        start = '<tr class="wb-pick">' if is_pick else "<tr>"
        rows.append(f"{start}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n")
    headings = ("index", "size", *metrics(model, model.front[0]), "formula")
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{''.join(rows)}</tbody></table>"
    return f'<div class="wb-front">{table}</div>'


def notebook_html(models: Sequence[TargetModel]) -> str:
    # The classes keep MathJax from reading dollar signs in names.
    start = f'<div class="tex2jax_ignore mathjax_ignore"><style>{FRONT_STYLE}</style>'
    return start + "".join(pick_html(model) + front_html(model) for model in models) + "</div>"
