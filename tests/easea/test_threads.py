"""Whatever a program shares, threads and GPUs give what one thread gives."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers.ez_runs import changed, compile_for_gpu, line_of, rows, run_fixture  # noqa: F401
from tests.helpers.paths import SAMPLES
from warpbreed.devices import selection
from warpbreed.easea.codegen.gpu_source import GpuUnsupported

pytestmark = pytest.mark.usefixtures("cpp_compiler")
guarded = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has guarded threads")

WAYS = [
    *("ternary", "reference", "pointer in a struct", "heap", "vector", "mutable", "macro"),
    *("class static", "template static", "generator", "rand", "drand48", "strtok", "cache"),
    *("printf", "write", "rare and late", "free", "rounding", "restored", "first use"),
    *("own genome", "siblings", "allocation"),
]
OPERATORS = "initialiser", "crossover", "mutator", "bounds", "optimiser"
TEMPLATE = r"""\User declarations: {declarations} \end
\User classes: GenomeClass {{ float x; {fields} }} \end
\Before everything else function: {before} \end
\GenomeClass::initialiser: Genome.x = random(-5.f, 5.f); \end
\GenomeClass::crossover: child.x = (parent1.x + parent2.x) / 2; \end
\GenomeClass::mutator: Genome.x += random(-1.f, 1.f); \end
\GenomeClass::evaluator: {evaluator} \end
\Default run parameters: Number of generations: 3 Population size: 5000 \end
"""
WORKSPACE = """
  Work& w = x > 0 ? eastward : westward;
  for (int i = 0; i < 200; i++) w.v[i] = cos(x * i);
  float s = 1;
  for (int i = 0; i < 200; i++) s += w.v[i] - (float)cos(x * i);
  return s;
"""


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    monkeypatch.setattr(selection, "thread_count", lambda n_jobs: n_jobs or 4)


def written(declarations, evaluator, before="", fields="", path="own.ez"):
    Path(path).write_text(TEMPLATE.format(**locals()))
    return path


def assert_as_on_one_thread(run, *words):
    """All that is printed must be the same, but for the times."""
    one, many = (run(*words, "--printFinalPopulation", *more)[0] for more in (["-t1"], []))
    times = r"(?m)^ +\d+ +\d+\.\d{3} |^Time: .*"
    assert re.sub(times, "", many).splitlines() == re.sub(times, "", one).splitlines()


@pytest.mark.parametrize("way", WAYS)
def test_an_evaluator_gives_the_results_of_one_thread(run, way):
    assert_as_on_one_thread(run, "stateful", "--u1", way)


@pytest.mark.parametrize("section", OPERATORS)
@pytest.mark.parametrize("way", ["heap", "write", "rare and late"])
def test_an_operator_gives_the_results_of_one_thread(run, section, way):
    assert_as_on_one_thread(run, "stateful", "--u1", way, "--u2", section)


def test_parents_that_change_and_arrays_in_the_genome_are_as_on_one_thread(run):
    assert_as_on_one_thread(run, "stateful", "--u1=parent", "--u2=crossover")
    assert_as_on_one_thread(run, "stateful", "--u1=own genome", "--alwaysEvaluate")
    flags = "--u1=array in the genome", "--u2=initialiser", "--optimiseIterations=0", "-g1"
    assert_as_on_one_thread(run, "stateful", *flags)


@guarded
@pytest.mark.parametrize(
    ("section", "way"),
    [
        *((section, "") for section in OPERATORS[:-1]),
        *(("evaluator", way) for way in ("", "first use", "allocation")),
    ],
)
def test_safe_code_runs_on_other_threads(run, section, way):
    """With u3, each call on another thread adds 1 to the fitness, which is otherwise under 1."""
    out, err = run("stateful", f"--u1={way}", "--u2", section, "--u3=1", "--optimiseIterations=0")
    assert rows(out)[:, -1].max() > 1.5
    assert "one thread" not in err


@guarded
def test_a_shared_workspace_is_named_and_only_a_flag_forces_threads(run):
    name = written("struct Work { float v[200]; } westward, eastward;", WORKSPACE)
    out, err = run(name)
    assert rows(out)[:, [3, 6]].tolist() == [[1, 1]] * 3
    assert re.search("runs on one thread, as it changes the global `(we|ea)stward`", err)
    assert "may be unsafe on threads, as it changes the global" in run(name, "-t2")[1]


@pytest.mark.parametrize(
    ("declarations", "before", "fields", "evaluator"),
    [
        ("thread_local int calls;", "calls = 7;", "", "return x + calls++;"),
        ("", "\n#pragma omp parallel num_threads(2)\nrand();", "", "return x;"),
        ("int n; struct Id { int k; Id() : k(n++) {} Id(const Id&) : k(n++) {} ~Id() { n++; } };",
         "", "Id id;", "return id.k;"),
    ],
    ids=["thread_local", "own threads", "own copying"],
)  # fmt: skip
@guarded
def test_unusual_programs_are_as_on_one_thread(run, declarations, before, fields, evaluator):
    assert_as_on_one_thread(run, written(declarations, evaluator, before, fields))


def test_calls_that_wait_for_the_first_calls_write_end(run):
    declarations = "int made; volatile bool is_ready; struct Id { int k = made++; };"
    evaluator = "if (id.k == 0) usleep(20000), is_ready = true; while (!is_ready) {} return 1;"
    assert run(written(declarations, evaluator, fields="Id id;"), "--json")[0]["best"] == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int NO_FITNESS_CASES;", "int NO_FITNESS_CASES; float memory[1];"),
        ("header:", "header: float memory[1] = {0};"),
    ],
    ids=["global", "header"],
)
def test_stateful_opcodes_see_one_case_at_a_time(run, old, new):
    """`sin` stores its argument here, and `x` recalls it."""
    path = Path(changed("regression", old, new))
    text = path.read_text().replace("RESULT=sinf(OP1);", "RESULT = (true ? *memory : OP2) = OP1;")
    path.write_text(text.replace("RESULT=INPUT[0];", "RESULT = *memory;"))
    out, _ = run(path.name, "-g1", "-p200", "--printInitialPopulation")
    trees = re.findall(r"(?m)^(\S*sin\(y\)\S*x\S*) fitness: (.*)", out)
    plain = [(tree, float(it)) for tree, it in trees if not re.search(r"div|x.*sin|sin.*sin", tree)]
    case = np.arange(150)
    x, y = case % 15 / 5 - 1, case // 15 / 3 - 2
    assert plain
    for tree, fitness in plain:
        errors = eval(tree, {"x": y, "y": y, "sin": lambda a: a}) - (x * x + x * y + np.sin(y))
        assert fitness == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


@pytest.mark.parametrize("way", ["ternary", "pointer in a struct"])
def test_a_checkpoint_holds_globals_however_they_are_written(run, way):
    words = "stateful", "--u1", way, "-p20"
    run(*words, "-g2", "--checkpoint=state")
    resumed, whole = run(*words, "--checkpoint=state")[0], run(*words)[0]
    assert resumed.splitlines()[-1] == whole.splitlines()[-1]
    np.testing.assert_array_equal(rows(resumed), rows(whole)[2:])


def test_a_checkpoint_with_unnamed_globals_resumes(run):
    shutil.copy(SAMPLES / "easea-globals-v1.ckpt", "state")
    resumed, whole = (
        run("traced", "-p4", "-g9", *more)[0] for more in (["--checkpoint=state"], [])
    )
    assert "after: 36 evaluations, 8 ends" in resumed
    np.testing.assert_array_equal(rows(resumed), rows(whole)[5:])


SHARED = """
float pos, neg, table[9]; static float unread; struct Box { float& to; };
struct Counted { mutable int n; }; const Counted counted{0};
float& kept() { static float it; return it; }
template <class T> void bump(const T& it) { ++const_cast<T&>(it); }
float walk(float* at, int n) { return n ? walk(at, n - 1) * walk(at + 1, n / 2) + (*at += n) : 0; }
""".replace("\n", " ")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("float& it = x > 0 ? pos : neg; it = x;", r"may change a global .*line 7\)"),
        ("float own; float& it{x > 0 ? own : neg}; it = x;", "may change a global"),
        ("Box{pos}.to = x;", "may change a global"),
        ("(x > 0 ? unread : x) = 1;", "may change a global"),
        ("bump(table[int(x)]);", "may change a global"),
        ("walk(table, x);", "may change a global"),
        ("(true ? MUT_PROB : x) = 1;", "may change a global"),
        ("x += kept();", "keeps a static variable"),
        ("x += counted.n;", "mutable field"),
        ('printf("%g", x);', "prints"),
    ],
)
def test_an_evaluator_with_a_side_effect_is_kept_off_the_gpu(code, reason, monkeypatch, tmp_path):
    path = written(SHARED, f"{code} return x;", path=tmp_path / "own.ez")
    with pytest.raises(GpuUnsupported, match=reason):
        compile_for_gpu(path, monkeypatch)


@pytest.mark.parametrize(
    "code",
    [
        "float& it = x > 0 ? pos : neg; x = it + sin(double(x)) + tgamma(x) + table[int(x)];",
        "float own[9] = {x}; x = walk(own, x) + table[int(x)];",
        "static const float steps[] = {1, 2}; float* it = new float[2]; it[x > 0] = steps[x > 1];"
        "x = it[1]; delete[] it;",
    ],
)
def test_an_evaluator_that_writes_only_its_own_goes_to_the_gpu(code, monkeypatch, tmp_path):
    path = written(SHARED, f"{code} return x;", path=tmp_path / "own.ez")
    assert compile_for_gpu(path, monkeypatch).startswith(b"\x7fELF")


def test_an_opcode_that_writes_its_case_is_kept_off_the_gpu(monkeypatch, tmp_path):
    path = changed(
        "regression", "RESULT=OP1-OP2;", "Float{INPUT[0]}.it = OP1;", tmp_path / "own.ez"
    )
    path.write_text(path.read_text().replace("int NO_", "struct Float { float& it; }; int NO_"))
    with pytest.raises(GpuUnsupported, match=f"a global .*line {line_of('regression', 'OP_SUB')}"):
        compile_for_gpu(path, monkeypatch)


@pytest.mark.gpu
def test_by_default_a_shared_workspace_stays_on_the_cpu(run):
    name = written("struct Work { float v[200]; } westward, eastward;", WORKSPACE)
    result = run(name, "--json", device="auto")[0]
    assert (result["device"], result["best"]) == ("cpu", 1)
