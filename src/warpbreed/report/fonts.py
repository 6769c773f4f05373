"""Finds the fonts in which Matplotlib can draw a user's text."""

import re
from functools import cache

from matplotlib import font_manager

FONT = "DejaVu Sans"  # it comes with Matplotlib


def is_in_default_font(text: str) -> bool:
    return set(map(ord, text)) <= _glyphs(_font_files()[FONT])


def drawable_text(text: str) -> tuple[str, list[str]]:
    """Find fonts for the characters, and spell out those that no installed font has."""
    families, lacking = [FONT], set(map(ord, text)) - _glyphs(_font_files()[FONT])
    for family in sorted(_font_files(), key=lambda name: ("Sans" not in name, name)):
        if lacking and (found := lacking & _glyphs(_font_files()[family])):
            families, lacking = [*families, family], lacking - found
    return text.translate({code: ascii(chr(code))[1:-1] for code in lacking}), families


@cache
def _font_files() -> dict[str, str]:
    """The regular font of each family, except one that draws every character as a box."""
    return {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        if font.weight in (400, "normal") and font.style == "normal"
        if not re.search("Last ?Resort", font.name)
    }


@cache
def _glyphs(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except (OSError, RuntimeError):  # a font that is listed, but damaged or gone
        return frozenset()
