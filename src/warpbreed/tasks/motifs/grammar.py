"""The grammar of motifs, after Langdon and Harrison (2009), and the token of each alternative."""

import itertools
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.spaces.grammars.grammar import Grammar

BASES, ANY = "ACGT", 15  # a class has a bit for each base. With all four, it is the dot
MAX_SPAN = 32  # bases that a match may cover
# A token is a kind and two numbers. In prefix order, tokens come as they do in the text, except
# that a branch comes first with both of its anchors.
NOTHING, BRANCH, LETTER, COUNT, OPEN, OR, CLOSE = range(7)
_MAX_REPEAT, _MAX_RANGE, _MAX_DEPTH, _MAX_NODES = 20, 4, 24, 160


def motif_grammar(bases: str) -> Grammar:
    classes = ("".join(each) for size in (2, 3) for each in itertools.combinations(bases, size))
    letters = [*bases * 4, *(f"[{each}]" for each in classes), "."]  # single bases are likelier
    exact = (f"{{{low}}}" for low in range(6, _MAX_REPEAT + 1))
    ranges = (
        f"{{{low},{low + extra}}}"
        for low, extra in itertools.product(range(_MAX_REPEAT), range(1, _MAX_RANGE + 1))
        if low + extra > 1
    )
    text = f"""
        <motif> ::= <branch> | <motif>"|"<motif>
        <branch> ::= <run> | ^<run> | <run>$ | ^<run>$
        <run> ::= <letter> | <letter><run> | <run><letter> | <run><run> | <piece>
        <piece> ::= <letter><count> | <dot><count> | <group> | <group><count>
        <group> ::= (<word><close> | (<word><or><word><close> | (<word><or><word><or><word><close>
        <word> ::= <letter> | <letter><word> | <word><letter>
        <letter> ::= {" | ".join(letters)}
        <count> ::= ? | {{2}} | {{3}} | {{4}} | {{5}} | <exact> | <range>
        <exact> ::= {" | ".join(exact)}
        <range> ::= {" | ".join(ranges)}
        <dot> ::= .
        <or> ::= "|"
        <close> ::= )
    """
    return Grammar(text, max_depth=_MAX_DEPTH, max_size=_MAX_NODES)


def token_table(grammar: Grammar) -> NDArray[np.int32]:
    """For each alternative: its kind, two numbers, and how many characters it prints."""
    rows = [
        (*_token(rule.name, "".join(texts)), sum(map(len, texts)))
        for rule in grammar._rules
        for texts, _ in rule.alternatives
    ]
    return np.array(rows, np.int32)


def _token(rule: str, text: str) -> tuple[int, Any, Any]:
    if rule == "<branch>":
        return BRANCH, "^" in text, "$" in text
    if rule in ("<letter>", "<dot>"):
        members = (base in text.replace("U", "T") for base in BASES)
        return LETTER, sum(is_in << bit for bit, is_in in enumerate(members)) or ANY, 0
    if rule in ("<count>", "<exact>", "<range>") and text:
        numbers = [*map(int, re.findall(r"\d+", text))] or [0, 1]
        return COUNT, numbers[0], numbers[-1]
    return {"<group>": OPEN, "<or>": OR, "<close>": CLOSE}.get(rule, NOTHING), 0, 0
