"""Evolves the CUDA kernel that finds a deflate compressor's longest matches.

    python examples/longest_match/evolve.py --device cuda

The idea is Langdon and Harman's (2010). The texts are the source files of Python's own library.
"""

import argparse
import sysconfig
import time
import zlib
from pathlib import Path

import numpy as np
from deflate import deflated
from runners import Cpu, Gpu, compiled

import warpbreed as wb

GRAMMAR = wb.Grammar(Path(__file__).with_name("grammar.bnf").read_text())
REFERENCE = Path(__file__).with_name("reference.cu").read_text()
SEARCH = wb.GA(150, crossover_probability=0.5)
READ_PENALTY = 1e-8  # so that speed only decides among kernels that are equally right


class Text:
    def __init__(self, runner, content):
        self.runner, self.content = runner, content
        self.bytes = data = np.frombuffer(content, np.uint8)
        triples = data[:-2] | data[1:-1].astype(int) << 8 | data[2:].astype(int) << 16
        order, chain = np.argsort(triples, kind="stable"), np.full(len(data), -1, np.int32)
        chain[order[1:]] = np.where(np.diff(triples[order]) == 0, order[:-1], -1)
        self._arrays = runner.upload(data), runner.upload(chain)
        self.everywhere = np.arange(len(data), dtype=np.int32)
        (self.reference,) = compiled(runner, [REFERENCE])
        self.wanted = self.run([self.reference], self.everywhere)[0, :, :2]

    def run(self, kernels, places):
        """For each kernel and place: the length, the distance and the reads."""
        runner, places = self.runner, self.runner.upload(places)
        results = runner.xp.zeros((len(kernels), len(places), 3), np.int32)
        for kernel, into in zip(kernels, results, strict=True):
            if kernel is not None:
                runner.launch(kernel, *self._arrays, places, into)
        return runner.download(results)

    def wrong_places(self, kernel):
        found = self.run([kernel], self.everywhere)[0, :, :2]
        return self.everywhere[(found != self.wanted).any(axis=1)]

    def seconds(self, kernel):
        runner, times = self.runner, []
        places, into = runner.upload(self.everywhere), runner.xp.zeros((len(self.bytes), 3), "i4")
        for _ in range(7):
            runner.wait()
            started = time.perf_counter()
            runner.launch(kernel, *self._arrays, places, into)
            runner.wait()
            times.append(time.perf_counter() - started)
        return np.median(times)


def scores(bodies, text, places):
    """A length and a distance each count on their own, and a length also for being near."""
    kernels = compiled(text.runner, list(bodies), quick=True)
    results, wanted = text.run(kernels, places), text.wanted[places]
    misses = np.abs(results[..., 0] - wanted[:, 0]).clip(0, 8)
    errors = (misses > 0) + misses / 8 + (results[..., 1] != wanted[:, 1])
    totals = errors.mean(axis=1) + READ_PENALTY * results[..., 2].mean(axis=1)
    return np.where([kernel is None for kernel in kernels], np.inf, totals)


def evolved(text, seed, best=None, algorithm=SEARCH, generations=12, rounds=12):
    """Each round adds places that the best kernel gets wrong, until there are none."""
    rng = np.random.default_rng(seed)
    places = rng.choice(text.everywhere, 64)
    for _ in range(rounds):
        result = wb.minimize(
            scores,
            GRAMMAR,
            args=(text, places),
            evaluation="batched",
            algorithm=algorithm,
            x0=best,
            max_generations=generations,
            seed=int(rng.integers(2**31)),
        )
        best = result.x
        (kernel,) = compiled(text.runner, [best])
        wrong = text.wrong_places(kernel)
        print(f"{result.message} Wrong at {len(wrong):,} places.", flush=True)
        if not len(wrong):
            break
        places = np.append(places, rng.permutation(wrong)[:32])
    return best


def report(body, text):
    (kernel,) = compiled(text.runner, [body])
    wrong = len(text.wrong_places(kernel))
    print(f"\n{body}\nOn {len(text.content):,} unseen bytes, {wrong:,} matches differ.")
    if not wrong:
        lengths, distances, _ = text.run([kernel], text.everywhere)[0].T.tolist()
        stream = deflated(text.content, lengths, distances)
        is_same = zlib.decompress(stream, wbits=-15) == text.content
        print(f"Deflated to {len(stream):,} bytes, which zlib reads back: {is_same}.")
    for name, each in ("evolved", kernel), ("reference", text.reference):
        print(f"The {name} kernel does {len(text.content) / text.seconds(each) / 1e6:,.0f} MB/s.")


def library_texts(size):
    """Two that share no file. Each has a long repeat, as real files may."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = (b"".join(file.read_bytes() for file in files[first::2]) for first in range(2))
    return [text[:2000] + text[: size - 2000] for text in texts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    runner = Gpu() if options.device == "cuda" else Cpu()
    seen, unseen = (Text(runner, content) for content in library_texts(1 << 20))
    report(evolved(seen, options.seed), unseen)
