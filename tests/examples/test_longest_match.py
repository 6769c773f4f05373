"""The example that evolves a kernel, run small."""

import shutil
import zlib

import numpy as np
import pytest
from deflate import deflated
from evolve import GRAMMAR, REFERENCE, Text, evolved, library_texts, report, scores
from runners import Cpu, DoesNotCompile, Gpu, compiled, nvrtc_cubin, source_of

import warpbreed as wb
from tests.helpers.other_hardware import needs_cuda_compilers

NEARLY_RIGHT = """candidate = PREVIOUS(candidate);
if (candidate < oldest) break;
length = 3;
WHILE(length < limit && BYTE(candidate + length) == BYTE(at + length)) length++;
if (length >= best) { best = length; where = candidate; }
"""


@pytest.fixture
def runner(device_name):
    if device_name == "cpu" and not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    return Cpu() if device_name == "cpu" else Gpu()


def longest_match(content, at):
    """By searching the text itself, with no chain."""
    best, start, tries = (0, 0), at, 0
    while tries < 32 and len(triple := content[at : at + 3]) == 3:
        start, tries = content.rfind(triple, max(0, at - 32768), start + 2), tries + 1
        if start < 0:
            break
        pairs = zip(content[start:], content[at : at + 258], strict=False)
        length = [*(a == b for a, b in pairs), False].index(False)
        best = (length, at - start) if length > best[0] else best
    return best


def test_the_reference_is_right_and_zlib_reads_its_stream(runner):
    noise = np.random.default_rng(0).bytes(32_700)
    content = library_texts(8000)[0] + noise + bytes(68) + noise[:300] + b"!" + noise[300:600]
    text = Text(runner, content)
    for at in [*range(0, len(content), 97), *range(len(content) - 605, len(content), 5)]:
        assert tuple(text.wanted[at]) == longest_match(content, at), at
    assert text.wanted.max(axis=0).tolist() == [258, 32768]
    stream = deflated(content, *text.wanted.T.tolist())
    assert zlib.decompress(stream, wbits=-15) == content


def test_bad_candidates_spare_the_rest(runner):
    text = Text(runner, library_texts(3000)[0])
    endless, wild = "WHILE(true) best++;", "best = BYTE(at + (1 << 30)) + PREVIOUS(-at - 9);"
    bodies = [endless, "best = ;", REFERENCE, "} (", wild, NEARLY_RIGHT]
    found = scores(bodies, text, text.everywhere[::7])
    assert np.isinf(found).tolist() == [False, True, False, True, False, False]
    assert found[2] == 0 < found[5] < min(found[0], found[4])


def test_evolution_mends_a_kernel(runner, capsys):
    seen, unseen = (Text(runner, content) for content in library_texts(20_000))
    assert len(unseen.wrong_places(compiled(runner, [NEARLY_RIGHT])[0]))
    report(evolved(seen, 0, NEARLY_RIGHT, wb.Lineages(1, children=500), 2), unseen)
    printed = capsys.readouterr().out
    assert "unseen bytes, 0 matches differ" in printed
    assert "zlib reads back: True" in printed


@needs_cuda_compilers
def test_sentences_compile_with_nvrtc():
    bodies = wb.Optimizer(GRAMMAR, algorithm=wb.GA(10), seed=0).ask()
    assert nvrtc_cubin(source_of([REFERENCE, *bodies]), "75", True).startswith(b"\x7fELF")
    with pytest.raises(DoesNotCompile):
        nvrtc_cubin(source_of(["best = ;"]), "75", True)
