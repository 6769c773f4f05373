"""`wb.Grammar`, the space of a grammar's sentences."""

import hashlib
import json
from typing import Any

from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.spaces.base import Structure
from warpbreed.spaces.grammars.bnf import parse_bnf
from warpbreed.spaces.grammars.parsing import derivation
from warpbreed.spaces.grammars.space import GrammarSpace


class Grammar(Structure):
    """The sentences of a grammar. The fitness function gets each as text, once.

    Parameters
    ----------
    text : str
        Rules in BNF, such as `<sum> ::= <sum> + <term> | <term>`. The first is the start.
    max_depth : int, optional
        The most rules that are applied within one another, up to 1,000. By default 30, or ten more
        than the grammar needs.
    max_size : int, optional
        The most rules that are applied in all, up to 10,000. By default 128, or four times what
        the grammar needs.
    """

    _genomes: GrammarSpace

    def __init__(
        self, text: str, *, max_depth: int | None = None, max_size: int | None = None
    ) -> None:
        if not isinstance(text, str):
            raise InputError(
                f"Grammar needs the rules as text, not {text!r:.60}. For a file, pass "
                'Path(name).read_text("utf-8").'
            )
        self._rules = parse_bnf(text)
        self._genomes = GrammarSpace(self._rules, max_depth, max_size)
        self.dtype = self._genomes.dtype
        self._unbounded(self._genomes.genes)

    def _candidate(self, genome: NDArray[Any]) -> str:
        return self._genomes.sentence(genome)

    def _genome(self, candidate: object, what: str) -> NDArray[Any]:
        genome = derivation(self._genomes, candidate, what) if isinstance(candidate, str) else None
        if genome is None:
            raise InputError(
                f"{what} has {candidate!r:.80}, which is not a sentence of {self!r}. Check its "
                "spaces, or raise the limits."
            )
        return genome

    def _description(self) -> dict[str, Any]:
        """Describe the grammar for a saved file, without comments, layout or the names of rules."""
        rules = json.dumps([rule.alternatives for rule in self._rules]).encode()
        limits = {"max_depth": self._genomes.depth, "max_size": self._genomes.genes}
        return {"type": "Grammar", "rules": hashlib.sha256(rules).hexdigest()[:16], **limits}

    _signature_data = _description

    def __repr__(self) -> str:
        limits = f"max_depth={self._genomes.depth}, max_size={self._genomes.genes}"
        return f"Grammar('{self._rules[0].name} ::= ...', {limits})"
