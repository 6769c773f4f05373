"""Grammars: the notation, derivations against a plain recognizer, and whole searches."""

import functools
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import warpbreed as wb
from tests.helpers.paths import SAMPLES
from warpbreed.algorithms.common.breeding import FRESH, VariationRates, breeding_kernel
from warpbreed.errors import InputError
from warpbreed.spaces.grammars.derivations import depth_of
from warpbreed.storage.checkpoint_file import read_state

SUMS = """
# Left recursion, right recursion, and a rule with no choice.
<sum> ::= <sum>+<term> | <term>
<term> ::= <atom>*<term>
         | <atom>
<atom> ::= <open><sum>) | x | 1 | 2
<open> ::= (
"""
WORDS = "<word> ::= <letter> | <letter><word>\n<letter> ::= a | b | c | d"
ONCE = {"n_jobs": 1, "seed": 0}


def sentences(text, **limits):
    return set(wb.Optimizer(wb.Grammar(text, **limits), algorithm=wb.GA(300), seed=0).ask())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("<a> ::= <b> <b>\n<b> ::= 0 | 1", {"0 0", "0 1", "1 0", "1 1"}),
        ("<a> ::= <b> <b>\n<b> ::= '0' | \"1\"", {"00", "01", "10", "11"}),
        ('<a> ::= "(" <b> + <b> ")"\n<b> ::= x', {"(x + x)"}),
        ('<a> ::= "a|b" | "<c>" | " \\"\\n" | "\\d"', {"a|b", "<c>", ' "\n', "\\d"}),
        ("<a> ::= it's | he's | 1 < 2 > 0 | x<<1", {"it's", "he's", "1 < 2 > 0", "x<<1"}),
        ('<a> ::= "::=" | "\u201c" | (<b>)\n<b> ::= "x"', {"::=", "\u201c", "(x)"}),
        ("<a> ::= x<b>\n<b> ::= | y", {"x", "xy"}),
        ("<a> ::=\n  | x\n  | y  # a remark\n  # another\n  z |\n  #w\n u", {"x", "y z", "u"}),
        ("\ufeff<my rule>::=é\r\n\r\n<my rule> ::= <b-2>\r\n<b-2> ::= #1", {"é", "#1"}),
    ],
)
def test_the_notation(text, wanted):
    assert sentences(text) == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<a> ::= x\n\n  | <b>", "Line 3 of the grammar uses <b>, which no rule defines"),
        ("<a> ::= <b>\n<b> ::= <c>\n<c> ::= x<c> | <c><c>", "<c> in line 3 .* never ends"),
        ("<a> ::= x | <b>\r\n<b> ::= (<b>)", "<b> in line 2 .* never ends"),
        ('<a> ::= x\n<b> ::= "y', 'Line 2 of the grammar has a " that is never closed'),
        ("<a> ::= x\nb ::= y", "Line 2 .* stray `::=`"),
        ("<a> ::= <b'>\n<b'> ::= y", "Line 2 .* stray `::=`"),
        ("<a> ::= <b>; <b> ::= y", "Line 1 .* Start each rule on a new line"),
        ("<a> ::= \u201cx\u201d", "Line 1 .* curly quote"),
        ("<a> ::= <Exp>\n<expr> ::= x", r"Did you mean <expr>\?"),
        ("rules.bnf", "Line 1 .* pass the file's text"),
        ("# nothing", "no rules"),
        ("<a> ::= " + "x|" * 50_000, "over 50,000 alternatives"),
        ("".join(f"<r{k}> ::= <r{k + 1}>\n" for k in range(1100)) + "<r1100> ::= x", "1,000 lev"),
        ("".join(f"<r{k}> ::= <r{k + 1}><r{k + 1}>\n" for k in range(99)) + "<r99> ::=", "10,000"),
    ],
    ids=range(14),
)
def test_a_faulty_grammar_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        wb.Grammar(text)


@pytest.mark.parametrize("body", ['( "x" | "y" ) z', '"x"*', '"x" ;', "f('x')"])
def test_marks_that_may_be_meant_as_ebnf_or_code_are_refused(body):
    with pytest.raises(InputError, match=r"Line 2 .* EBNF or plain text"):
        wb.Grammar(f"\n<a> ::= {body}")


def test_the_limits_are_exact():
    assert sentences(WORDS, max_depth=2) == set("abcd")
    assert set(map(len, sentences(WORDS, max_depth=5))) == {1, 2, 3, 4}
    assert set(map(len, sentences(WORDS, max_size=7))) == {1, 2, 3}
    with pytest.raises(InputError, match="max_depth must be a whole number from 3 to"):
        wb.Grammar(SUMS, max_depth=2)


@functools.cache
def min_depth(rule, text):
    """Of a derivation by SUMS, which is written out again here. Infinite if there is none."""
    if rule == "atom":
        is_bracketed = text[:1] + text[-1:] == "()"
        inner = min_depth("sum", text[1:-1]) if is_bracketed else np.inf
        return 1 if text in ("x", "1", "2") else 1 + inner
    sign, left, right = ("+", "sum", "term") if rule == "sum" else ("*", "atom", "term")
    ways = [min_depth("term" if rule == "sum" else "atom", text)]
    for at in (found.start() for found in re.finditer(re.escape(sign), text)):
        ways.append(max(min_depth(left, text[:at]), min_depth(right, text[at + 1 :])))
    return 1 + min(ways)


@pytest.mark.parametrize(("depth", "size"), [(3, 3), (7, 200), (30, 14), (11, 45)])
@pytest.mark.parametrize("crossover", [0.0, 1.0])
def test_every_child_is_a_sentence_within_the_limits(device, depth, size, crossover):
    space = wb.Grammar(SUMS, max_depth=depth, max_size=size)._genomes
    rng, rates, count = np.random.default_rng(0), VariationRates(0, 2**30, crossover, 1.0), 300
    parents, children = (device.zeros((count, size), np.int32) for _ in range(2))
    pairs, rules, seen = np.full((count, 2), FRESH, np.int32), space.params(device), []
    for generation in range(10):
        arguments = parents, parents[:0], device.upload(pairs), children, rules, rates, generation
        device.launch(breeding_kernel(space.variation), range(count), *arguments)
        rows = device.download(children)
        assert space.contains(rows)
        seen.append(list(map(space.sentence, rows)))
        # SUMS is not ambiguous, so a sentence tells its tree's depth.
        assert [min_depth("sum", each) for each in seen[-1]] == depth_of(rows).max(1).tolist()
        assert depth_of(rows).max() <= depth
        if generation:
            changed = np.mean(
                [new != seen[-2][k] for new, k in zip(seen[-1], pairs[:, 0], strict=True)]
            )
            assert changed > (0.6 if size > 3 else 0.25)
        parents, children, pairs = (
            children,
            parents,
            rng.integers(count, size=(count, 2), dtype="i4"),
        )


def test_a_damaged_tree_is_told_from_a_sound_one():
    grammar, rng = wb.Grammar(SUMS, max_size=24), np.random.default_rng(0)
    space, verdicts = grammar._genomes, []
    for _ in range(400):
        row = grammar._genome("(x+1)*2+x", "x0")
        row[rng.integers(20)] = rng.integers(9) << 20 | rng.integers(11)
        verdicts.append(space.contains(row[None]))
        if verdicts[-1]:
            assert grammar._genome(space.sentence(row), "x0").tolist() == row.tolist()
    assert 0 < sum(verdicts) < 40


def misfit(sentence):
    return sum(abs(eval(sentence, {"x": x}) - (x**3 + 2 * x + 1)) for x in range(-3, 4))


@pytest.mark.parametrize("algorithm", [None, wb.Lineages(20)], ids=repr)
def test_a_search_scores_each_sentence_once(device_name, algorithm):
    def counted(sentence):
        calls[sentence] += 1
        return misfit(sentence)

    calls, options = Counter(), {"stop_at": 0, "max_generations": 300, "device": device_name}
    result = wb.minimize(counted, wb.Grammar(SUMS), algorithm=algorithm, **options, **ONCE)
    assert type(result.x) is str
    assert misfit(result.x) == result.fun == 0
    assert max(calls.values()) == 1
    assert len(calls) < result.nfev


def test_a_batched_function_gets_the_new_sentences_of_a_generation(device_name):
    def batched(texts):
        batches.append(list(texts))
        return np.array([-len(set(text)) + len(text) / 10 for text in texts])

    batches, options = [], {"evaluation": "batched", "max_generations": 20, "device": device_name}
    result = wb.minimize(batched, wb.Grammar(WORDS), seed=0, **options)
    assert sorted(result.x) == list("abcd")
    assert len(batches) <= 20
    assert max(Counter(text for batch in batches for text in batch).values()) == 1


def test_nsga2_finds_the_front(device_name):
    def both(word):
        return len(word), -len(set(word))

    result = wb.minimize(both, wb.Grammar(WORDS), max_generations=30, device=device_name, **ONCE)
    assert {tuple(point) for point in result.fun} == {(1, -1), (2, -2), (3, -3), (4, -4)}
    assert list(map(both, result.front.x)) == list(map(tuple, result.fun))


CALLS = []


def noted(sentence):
    CALLS.append(sentence)
    return misfit(sentence)


def test_a_resumed_run_is_the_same_and_scores_nothing_again(device_name, tmp_path):
    run = functools.partial(wb.minimize, noted, device=device_name, **ONCE)
    CALLS.clear()
    whole, calls = run(wb.Grammar(SUMS), max_generations=8), CALLS.copy()
    CALLS.clear()
    run(wb.Grammar(SUMS), max_generations=4, checkpoint=tmp_path / "run")
    relaid = wb.Grammar("\n" + SUMS.replace("atom", "leaf"))
    resumed = run(relaid, max_generations=8, checkpoint=tmp_path / "run")
    assert (resumed.x, resumed.fun, calls) == (whole.x, whole.fun, CALLS)
    with pytest.raises(InputError, match="the space"):
        run(wb.Grammar(SUMS.replace("2", "3")), checkpoint=tmp_path / "run")


def test_islands_and_workers_search_a_grammar():
    options = {"stop_at": 0, "max_generations": 300, "n_jobs": 2, "seed": 0}
    result = wb.minimize(misfit, wb.Grammar(SUMS), islands=wb.Islands(3), **options)
    assert misfit(result.x) == result.fun == 0


def test_x0_is_parsed_and_the_log_holds_text(tmp_path):
    options = {"max_generations": 1, "log": tmp_path / "log", **ONCE}
    result = wb.minimize(misfit, wb.Grammar(SUMS), x0="(x*x+2)*x+1", **options)
    assert (result.x, result.fun) == ("(x*x+2)*x+1", 0)
    assert json.loads((tmp_path / "log").read_text().splitlines()[1])["x"] == result.x
    for start, limits in ("x+", {}), ("((x))", {"max_depth": 8}), ("x+x", {"max_size": 5}):
        with pytest.raises(InputError, match="not a sentence"):
            wb.minimize(misfit, wb.Grammar(SUMS, **limits), x0=start)


def test_a_failure_names_its_sentence():
    def picky(word):
        return 1 / ("ab" not in word)

    with pytest.raises(ZeroDivisionError) as failure:
        wb.minimize(picky, wb.Grammar(WORDS), **ONCE)
    assert "ab" in failure.value.candidate
    with pytest.raises(InputError, match=r"DE cannot search wb\.Grammar"):
        wb.minimize(len, wb.Grammar(WORDS), algorithm=wb.DE(), **ONCE)


def sample_run(generations, checkpoint):
    options = {"algorithm": wb.GA(12), "device": "cpu", "checkpoint": checkpoint, **ONCE}
    return wb.minimize(noted, wb.Grammar(SUMS, max_size=24), max_generations=generations, **options)


def test_version_1_of_a_checkpoint_still_resumes(tmp_path):
    path = shutil.copy(SAMPLES / "checkpoints-v1/Grammar.ckpt", tmp_path)
    saved = read_state(Path(path))[1]["history"]
    result = sample_run(600, path)
    assert result.history.fun[:4].tolist() == saved[:, 3].tolist()
    assert result.fun == misfit(result.x) < saved[-1, 3]
