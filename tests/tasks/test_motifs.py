"""Motifs: matching against Python's `re`, sequence files, and whole searches."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from benchmarks.problems.probes import PLANTED, contains_motif, planted_probes, random_sequences
from tests.helpers.other_hardware import (
    assert_assembles,
    assert_kernel_compiles,
    needs_cuda_compilers,
    record_kernels,
)
from warpbreed.errors import InputError
from warpbreed.formats.fasta import read_fasta, read_scored_sequences
from warpbreed.formats.tables.table import ReadingOptions
from warpbreed.machine import ptx
from warpbreed.machine.emitter import InterpreterSpec
from warpbreed.machine.epilogues import PREDICTIONS
from warpbreed.spaces.domain import Domain
from warpbreed.tasks.motifs import search
from warpbreed.tasks.motifs.bit_packing import pack_windows
from warpbreed.tasks.motifs.grammar import MAX_SPAN, motif_grammar
from warpbreed.tasks.motifs.lowering import INSTRUCTIONS
from warpbreed.tasks.motifs.scoring import MotifScorer

GRAMMAR = motif_grammar("ACGT")
AWKWARD = [
    PLANTED,
    "^A?$",
    "^(AC|G|TT.){0,3}T$",
    "A.{19,23}.{7}C",
    "^.{20}.{11}$",
    "(A){2,4}C?G|T$",
]


def device_matches(device, rows, sequences):
    """A table of motifs by sequences, and each motif's loss."""
    problem = MotifScorer(sequences, np.arange(len(sequences)) ** 2.0, False)
    fitness, (_, blocks, order) = (
        problem._make_fitness(device, Domain(GRAMMAR)),
        pack_windows(sequences),
    )
    losses = device.download(fitness.evaluate(device.upload(rows), lambda: True).outputs)[:, 0]
    firsts = np.concatenate([first + np.arange(size) for first, _, size, _ in blocks])
    marks = device.download(fitness._evaluator.results)[: len(rows), firsts]
    return marks[:, order.argsort()] != 0, losses, problem


@pytest.mark.parametrize("longest", [31, 32, 200])
def test_matching_agrees_with_re(device, longest):
    rng = np.random.default_rng(longest)
    drawn = wb.Optimizer(GRAMMAR, algorithm=wb.GA(600), seed=longest, x0=AWKWARD)
    motifs = drawn.ask()
    sequences = [
        text[: rng.integers(longest + 1) if rng.random() < 0.8 else longest]
        for letters in ("ACGT", "ACGTN", "AAAAAAAC", "GC", "T" * 60 + "AC")
        for text in random_sequences(rng, 40, longest, letters)
    ]
    found, losses, problem = device_matches(device, drawn._rows, sequences)
    assert motifs[: len(AWKWARD)] == AWKWARD
    assert np.isfinite(losses[: len(AWKWARD)]).all()
    assert np.isfinite(losses).mean() > 0.7
    for motif, row, loss in zip(motifs, found, losses, strict=True):
        # The parser of `re` knows how many characters a match can span.
        fits = re._parser.parse(motif).getwidth()[1] <= MAX_SPAN
        may_fill_its_tape = len(motif) > 50 and "{" in motif
        assert np.isfinite(loss) == fits or (fits and may_fill_its_tape), motif
        if np.isfinite(loss):
            assert row.tolist() == contains_motif(motif, sequences).tolist(), motif
            assert loss == pytest.approx(problem(motif))


def test_the_longest_match_is_found_wherever_it_lies(device):
    sequences = ["T" * before + "A" + "T" * 30 + "C" + "T" * 70 for before in range(140)]
    rows = np.array([GRAMMAR._genome(text, "x0") for text in ("A.{20}.{10}C", "A.{20}.{9}C")])
    assert device_matches(device, rows, sequences)[0].sum(axis=1).tolist() == [140, 0]


def test_a_planted_motif_is_found_despite_wrong_labels(device_name):
    rng, planted = np.random.default_rng(0), "GAT[AC]A|^CC"
    probes = planted_probes(rng, 5000, planted)
    found = wb.motif(*probes, max_generations=150, seed=0, device=device_name)
    unseen = random_sequences(rng, 5000, 25)
    assert np.mean(contains_motif(found.pattern, unseen) == contains_motif(planted, unseen)) > 0.995
    assert found.seen.sequences + found.held_back.sequences == 5000
    assert 995 < found.held_back.sequences <= 1000
    assert 0.65 < found.held_back.correlation < 0.85
    lowered = [text.lower().replace("t", "u") for text in unseen]
    assert found.matches(lowered).tolist() == contains_motif(found.pattern, unseen).tolist()


def fasta(sequences, wrap=1000):
    lines = (re.sub(f"(.{{{wrap}}})", "\\1\n", text) for text in sequences)
    return "".join(f">probe {number}\n{text}\n" for number, text in enumerate(lines))


SAVED = {
    "lower case": str.lower,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "remarks": lambda text: "; made today\n\n" + text.replace("\n>", "\n\n# next\n>").rstrip(),
    "blanks and gaps": lambda text: text.replace("GT", "G T").replace("CA", "C--A"),
    "numbered lines": lambda text: re.sub(r"(?m)^(\w+)$", r"   61 \1  65", text),
    "no names": lambda text: "\n".join(
        each.partition("\n")[2].replace("\n", "") for each in text.split(">")
    ),
}


@pytest.mark.parametrize("change", SAVED.values(), ids=SAVED)
def test_fasta_as_people_save_it(change, tmp_path):
    sequences, path = ["ACGTNACGTACATTGCA", "GT", "CAGUURY"], tmp_path / "some.fa.gz"
    path.write_bytes(gzip.compress(change(fasta(sequences, 5)).encode()))
    assert read_fasta(path) == sequences


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">a\nACGT\n>b\nMKVLE\n", "sequence at line 3 of .* has 'L', which is not a base"),
        ("ACGT\n>a\nACGT", "text before its first"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ"),
        ("mRNA\nACGU\n", "starts with 'mRNA'. Remove any titles"),
        ("ACGT,1\n", "table of sequences and scores is given on its own"),
        (">a\n", "no sequences"),
        (">a\n" + "A" * 100_001, "100,001 bases, and the limit is 100,000"),
    ],
    ids=range(7),
)
def test_a_faulty_fasta_file_is_refused(content, message, table):
    with pytest.raises(InputError, match=message):
        read_fasta(table(content))


def test_the_column_of_bases_may_have_marked_ends_and_ambiguity_codes(table):
    path = table("tag,quality,score\n5'-ACGTR-3',bad,1\n5\u2032 ggyca 3\u2032,bad,2\n")
    found = read_scored_sequences(path, ReadingOptions(encoding="utf-8"), None, None)
    assert (found.sequences, found.scores.tolist()) == (["ACGTR", "GGYCA"], [1, 2])


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("probe,score\nACGTACGT,about 1\nGGT,2\nGGA,3\n", [], "'ACGTACGT' reads as column names"),
        ("probe,score\nACGT,1\n", ["--sequence", "score"], "has no sequences"),
        ("probe,score\nACGT,1\n", ["--target", "probe"], "Name its column of scores"),
        ("; a remark\n>a\nACGT\n", [], "Name a second file"),
        (">a\nACGT\n", ["b.fa", "--header", 0], "--header is for a table"),
    ],
    ids=range(5),
)
def test_the_command_names_a_mistake(content, flags, message, command, table):
    code, _, err = command("motif", table(content), *flags)
    assert code == 2
    assert message in err


def test_a_dict_gives_its_sequences_and_not_their_names():
    found = wb.motif({"a": "TGGGT"}, {"c": "TGGTG"}, max_generations=1, x0="GGG", device="cpu")
    assert found.matches({"a": "TGGGT", "c": "TGGTG"}).tolist() == [True, False]
    assert found.matches([]).tolist() == []


def test_the_command_gives_rna_the_same_motif_in_any_order(command, tmp_path):
    groups, outputs = planted_probes(np.random.default_rng(0), 400, "TATA", 80, 0), []
    for change in (list, lambda group: [text.replace("T", "u") for text in group[::-1]]):
        for name, group in zip("ab", groups, strict=True):
            (tmp_path / name).write_text(fasta(change(group), 60))
        flags = "--generations", 40, "--seed", 0, "--device", "cpu", "--json"
        code, out, _ = command("motif", tmp_path / "a", tmp_path / "b", *flags)
        assert code == 0
        outputs.append(json.loads(out))
    assert [each["motif"] for each in outputs] == ["TATA", "UAUA"]
    assert outputs[0]["held_back"] == outputs[1]["held_back"]
    assert outputs[0]["held_back"]["correlation"] == pytest.approx(1)


def test_a_table_gives_the_motif_of_low_scores(command, table):
    rng = np.random.default_rng(0)
    probes = random_sequences(rng, 900, 25)
    scores = 7 - 2 * contains_motif("GGG", probes) + rng.normal(0, 0.1, 900)
    rows = (
        f"p{k};{text};{score:.3f}"
        for k, (text, score) in enumerate(zip(probes, scores, strict=True))
    )
    path = table("\n".join(["name;probe;signal", *rows, "last;ACGT;"]).replace(".", ","))
    code, out, err = command("motif", path, "--generations", 30, "--seed", 0, "--device", "cpu")
    assert code == 0
    assert out.splitlines()[0] == "GGG"
    *_, correlation, matched, others = map(float, out.split()[-3:])
    assert (correlation, matched, others) == pytest.approx((-0.99, 5, 7), abs=0.05)
    assert "Dropped 1 row" in err
    assert "no column 'sgnal'. Did you mean" in command("motif", path, "--target", "sgnal")[2]
    assert "Name a second file" in command("motif", table(fasta(probes)))[2]


def test_copies_stay_together_and_a_rare_class_is_seen_whole(monkeypatch):
    monkeypatch.setattr(search, "MAX_WINDOWS", 300)
    texts = random_sequences(np.random.default_rng(0), 500, 25) * 2
    scores = np.tile(np.arange(500) < 50, 2).astype(float)
    seen, held = search._split(texts, scores, 0.2)
    assert not {texts[at] for at in seen} & {texts[at] for at in held}
    assert (len(seen), scores[seen].sum(), len(held), scores[held].sum()) == (300, 80, 200, 20)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either negative sequences or scores"),
        ({"scores": [1, 1]}, "all of one kind or score"),
        ({"scores": [1, np.nan]}, r"scores\[1\] is nan"),
        ({"negatives": ["AC", None]}, r"negatives\[1\] is None"),
        ({"negatives": ["gg", "acgt"]}, "the same sequences"),
        ({"negatives": [0.5, 1]}, "Pass scores as scores="),
        ({"negatives": [""]}, "has no bases"),
        ({"negatives": "ACCA"}, "put it in a list"),
        ({"negatives": pd.DataFrame({"dna": ["TT"]})}, "a list or one column"),
        ({"negatives": ["TT"], "validation": 1}, "lower validation"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        wb.motif(["ACGT", "GG"], **arguments)


@needs_cuda_compilers
def test_every_kernel_for_motifs_compiles_for_gpus(monkeypatch):
    kernels = record_kernels(monkeypatch)
    wb.motif(["ACGT"], ["TT"], max_generations=2, device="cpu")
    used = [each for each in kernels if re.search("motifs|breeding", each[0].__module__)]
    assert {kernel.__name__ for kernel, _ in used} == {
        "breed",
        "lower",
        "_count_matches",
        "_correlate",
    }
    for kernel in used:
        assert_kernel_compiles(*kernel)
    for dtype, bank in (np.uint32, 16), (np.uint64, 8):
        assert_assembles(
            ptx.generate(InterpreterSpec(INSTRUCTIONS, PREDICTIONS, np.dtype(dtype)), bank)
        )


def test_matches_has_an_answer_for_each_record(tmp_path):
    found = wb.motif(["GGGG"] * 3, ["ACAC"] * 3, validation=0, x0="GG", max_generations=1, seed=0)
    (tmp_path / "new.fa").write_text(">a\nACAC\n>b\n>c\nGGGG\n")
    assert found.matches(tmp_path / "new.fa").tolist() == [False, False, True]
