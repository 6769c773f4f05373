"""`warpbreed run`, on the programs in programs/. Each that differs takes a second to compile."""

import math
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers.ez_runs import changed, compile_for_gpu, line_of, rows, run_fixture  # noqa: F401
from tests.helpers.paths import EZ_PROGRAMS, SAMPLES
from warpbreed.easea.codegen.gpu_source import GpuUnsupported

pytestmark = pytest.mark.usefixtures("cpp_compiler")


def test_sections_run_in_easeas_order(run):
    out, _ = run("traced", "data.txt", "--u1", "trace", "-p2", "-g3", "-q")
    first, *lines, last = out.splitlines()
    breeding = ["cross", "mutate", "bound"] * 2 + ["evaluate"] * 2 + ["reduce"]
    assert lines[:-4] == [
        *["initialise"] * 2, *["evaluate"] * 2,
        "beginning 1", *breeding, "end 1", "beginning 2", *breeding, "end 2",
    ]  # fmt: skip
    assert first == "before 0.25 data.txt"
    assert last.startswith("after: 6 evaluations, 2 ends, sorted 1")


def test_statistics_describe_the_population_in_print_csv_and_plot(run):
    flags = "--printFinalPopulation", "--generateRScript", "--plotStats", "--nbOffspring=30"
    out, _ = run("traced", *flags)
    table, fitness = rows(out), np.array(re.findall(r"born: \d+ fitness: (.*)", out), float)
    assert len(fitness) == 40
    assert table[:, :2].tolist() == [[n, 40 + 30 * n] for n in range(30)]
    figures = [fitness.min(), fitness.mean(), fitness.std(), fitness.max()]
    np.testing.assert_allclose(table[-1, 3:], figures, rtol=1e-4)
    assert Path("traced.csv").read_text().splitlines()[3] == "GEN,TIME,EVAL,BEST,AVG,STDDEV,WORST"
    written = np.loadtxt("traced.csv", delimiter=",", skiprows=4)
    np.testing.assert_allclose(written[:, [0, 2, 3, 4, 5, 6]], np.delete(table, 1, 1), rtol=1e-4)
    assert "traced.csv" in Path("traced.r").read_text()
    with Image.open("traced.png") as picture:
        assert len(picture.getcolors(10**6)) > 20


def test_a_table_of_the_programs_name_is_not_overwritten(run):
    Path("traced.csv").write_text("x,y\n1,2\n")
    assert "would overwrite traced.csv" in run("traced", "--generateCSVFile", code=2)[1]
    assert Path("traced.csv").read_text() == "x,y\n1,2\n"


def test_bound_checking_clamps_children_and_stdout_has_only_json(run):
    result, err = run("traced", "--u2=3", "--json")
    assert result["best"] == 12
    assert result["individual"].startswith("x: 1 1 1;")
    assert "before 3" in err


def test_hooks_steer_the_run(run):
    assert run("traced", "--u1=longer", "--json")[0]["generations"] == 35
    assert run("traced", "--u1=clone", "--json")[0]["evaluations"] == 40
    assert run("traced", "--u1=clone", "--alwaysEvaluate", "-g2", "--json")[0]["evaluations"] == 120
    left = run("traced", "--u1=leave", "--json")[0]
    assert (left["generations"], left["stopped_by"]) == (5, "exit")
    assert "called exit(0)" in run("traced", "--u1=leave at once")[1]
    timed = run("traced", "-g1000000000", "--timeLimit=0.05", "-q", "--json")[0]
    assert timed["stopped_by"] == "max_time"


def test_nan_is_the_worst_fitness(run):
    assert run("traced", "--u1=nan", "--json")[0]["best"] < 0.01


@pytest.mark.parametrize(
    ("trick", "message"),
    [
        ("null", "crashed in generation 2 .* null pointer"),
        ("throw", "crashed in generation 1 .* an exception"),
        ("give up", r"called exit\(3\)"),
    ],
)
def test_a_crash_names_its_section_and_keeps_the_statistics(run, trick, message):
    err = run("traced", "--u1", trick, "--generateCSVFile", code=2)[1]
    line = line_of("traced", "::mutator")
    assert re.search(rf"traced.ez, line {line}: the section .GenomeClass::mutator {message}", err)
    assert Path("traced.csv").read_text().splitlines()[4].startswith("0,")


def test_ctrl_c_ends_a_program_that_hangs_and_gives_the_best_so_far(tmp_path):
    words = "run", EZ_PROGRAMS / "traced.ez", "--u1=hang", "--device=cpu"
    with subprocess.Popen(
        [sys.executable, "-m", "warpbreed", *words], text=True, cwd=tmp_path,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
    ) as child:  # fmt: skip
        before = "".join(iter(child.stdout.readline, "stuck\n"))
        child.send_signal(signal.SIGINT)
        assert any("Ctrl-C again" in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        best = re.search("Best fitness: (.*)", child.stdout.read())[1]
    assert child.returncode == 130
    assert float(best) == pytest.approx(rows(before)[-1, 3])


def test_compiler_errors_point_at_the_ez_file(run):
    name = changed("memetic", "Genome.x +=", "Genome.y +=", 'my "é" file.ez')
    err = run(name, code=2)[1]
    assert re.search(rf"{name}:{line_of('memetic', '::optimiser')}:\d+: error: .*no member", err)


def test_a_missing_compiler_is_named(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CXX", raising=False)
    assert "needs a C++ compiler, but none was found. Install one" in run("memetic", code=2)[1]


def test_crlf_latin_1_and_a_cuda_section_that_only_a_gpu_build_has_change_nothing(run):
    text = (
        "\\User CUDA: cudaSetDevice(0); // là\n\\end\n" + (EZ_PROGRAMS / "memetic.ez").read_text()
    )
    Path("old.ez").write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    assert run("old.ez", "--json")[0]["best"] == 18


def test_the_optimisers_better_copy_is_kept_or_only_its_fitness(run, device_name):
    lamarckian = run("memetic", "--json", device=device_name)[0]
    baldwinian = run("memetic", "--json", "--baldwinism", device=device_name)[0]
    assert (lamarckian["best"], lamarckian["individual"]) == (18, "x: 18")
    assert (baldwinian["best"], baldwinian["individual"]) == (6, "x: 0")


def test_cmaes_finds_the_minimum(run, device_name):
    result = run("ellipsoid", "-cmaes", "--json", device=device_name)[0]
    assert result["best"] < 1e-10
    assert result["individual"].endswith("x: 2 2 2 2 2 2")


def test_pointers_are_copied_deeply_also_where_python_has_no_memory_files(run, monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    result = run("chain", "--json")[0]
    assert result["best"] == 0
    assert re.findall(r"value: (\d)", result["individual"]) == list("0123457")


def test_untidy_code_keeps_its_own_names_and_containers_are_saved(run):
    shutil.copy(EZ_PROGRAMS / "untidy.h", ".")
    Path("host.hpp").write_text("#error not ours")
    text = Path(name := changed("untidy", "made; }", "made; map<int, float> seen; int* p; }"))
    text.write_text(
        text.read_text().replace("made++;", 'made++; seen[3] = setVariable("u1", 0.f);')
    )
    out, _ = run(name, "--savePopulation", "--u1=0.5")
    assert "Best fitness: 10\n" in out
    assert out.endswith("\n7 4\n")
    assert "marks: 0 0; seen: (3, 0.5); p: null" in run(name, "--startFromFile")[0]


def test_the_evaluator_sees_the_hosts_tables_as_they_change(run, device_name):
    result, err = run("tables", "--json", device=device_name)
    *x, low, high = map(float, result["individual"].split())
    assert result["device"].startswith(device_name)
    assert (low, high) == (min(x), max(x))
    assert x == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5], abs=0.01)
    assert result["best"] == pytest.approx(0.75, abs=1e-4)
    assert (rows(err)[:4, 3] // 100).tolist() == [10, 1, 1, 0]


def error_of(formula):
    case = np.arange(150)
    x, y = case % 15 / 5 - 1, case // 15 / 3 - 2
    names = {"x": x, "y": y, "sin": np.sin, "div": lambda a, b: np.where(b == 0, 1, a / (b + 0.0))}
    with np.errstate(all="ignore"):
        return math.sqrt(np.mean((eval(formula, names) - (x * x + x * y + np.sin(y))) ** 2))


def test_gp_scores_trees_as_numpy_does_and_finds_the_formula(run, device_name):
    out, _ = run("regression", "-g1", "-p60", "--printInitialPopulation", device=device_name)
    trees = [each for each in re.findall(r"(?m)^(\S+) fitness: (.*)", out) if each[0] != "Best"]
    plain = [(formula, float(fitness)) for formula, fitness in trees if "div" not in formula]
    assert len(plain) > 20
    for formula, fitness in plain:
        assert fitness == pytest.approx(error_of(formula), rel=1e-4)
    result, err = run("regression", "--json", "-p4000", device=device_name)
    assert error_of(result["individual"]) < 1e-5
    assert "deepest 6" in err


def test_threads_change_no_result(run):
    one, many = (rows(run("regression", "-g6", "-t", threads)[0]) for threads in (1, 3))
    np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize(
    "words",
    [
        *("traced", "chain", "ellipsoid", "regression -p100", "chain --islands=3"),
        "chain --islands=3 --migrationProbability=1",
    ],
)
def test_a_resumed_run_ends_as_a_whole_one(run, words):
    whole = run(*words.split(), "-g12", "--json", "--generateCSVFile")
    csv = next(Path().glob("*.csv"))
    run(*words.split(), "-g5", "--checkpoint=state")
    resumed = run(*words.split(), "-g12", "--checkpoint=state", "--json", "--generateCSVFile")
    assert resumed[0] | {"seconds": 0} == whole[0] | {"seconds": 0}
    np.testing.assert_array_equal(rows(resumed[1]), rows(whole[1])[5:])
    assert len(csv.read_text().splitlines()) == 4 + 12
    assert re.findall("after: .*", resumed[1]) == re.findall("after: .*", whole[1])
    err = run(*words.split(), "--elite=2", "--checkpoint=state", code=2)[1]
    assert "is of another run: elite was" in err


def test_a_saved_population_starts_another_run(run):
    first = run("chain", "-g8", "--savePopulation", "--json")
    second = run("chain", "-g1", "--startFromFile", "--json")
    np.testing.assert_array_equal(rows(second[1])[0, 3:], rows(first[1])[-1, 3:])
    for size in ("-p2", "-p70"):
        assert run("chain", "-g1", size, "--startFromFile", "--json")[0]["best"] == first[0]["best"]
    err = run("traced", "--startFromFile", "--inputFile=chain.pop", code=2)[1]
    assert "holds another genome" in err


def test_the_samples_of_each_format_still_open(run):
    source = f"--inputFile={SAMPLES / 'population-v1.pop'}"
    assert run("chain", "-g1", "-p4", "--startFromFile", source, "--json")[0]["best"] == 0
    shutil.copy(SAMPLES / "easea-v1.ckpt", "state")
    result, err = run("chain", "-p4", "-g9", "--checkpoint=state", "--json")
    assert rows(err)[:, 0].tolist() == [5, 6, 7, 8]
    assert result["best"] >= rows(err)[0, 3]


def test_remote_islands_become_ours_and_migrants_arrive(run, device_name):
    Path("peers").write_bytes(b"\xff is never read")
    flags = "--remoteIslandModel", "--ipFile=peers", "--islands=3", "-p20", "-g25", "--json"
    apart, err = run("tables", *flags, "--migrationProbability=0", device=device_name)
    joined, _ = run("tables", *flags, "--migrationProbability=1", device=device_name)
    assert "--scheduler" in err
    assert rows(err)[-1, :2].tolist() == [24, 3 * 20 * 25]
    assert apart["best"] == pytest.approx(rows(err)[-1, 3])
    assert joined["best"] < apart["best"]


def test_on_islands_before_and_after_print_once(run):
    out, _ = run("traced", "--islands=2", "-g3", "-q")
    assert [line.split()[0] for line in out.splitlines()][::5] == ["before", "after:"]


@pytest.mark.parametrize("name", ["tables", "regression", "untidy"])
def test_evaluators_compile_for_a_gpu(name, monkeypatch):
    assert compile_for_gpu(EZ_PROGRAMS / f"{name}.ez", monkeypatch).startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("offset += 1;", "may change a global .*, line LINE"),
        ("gauss();", "keeps a static variable"),
        ("vector<int> counts(3);", "needs `vector`, which a GPU lacks .*, line LINE"),
        ("rand();", "does not compile there .*, line LINE: "),
        ("long double wide = 1;", "uses floats of over 64 bits .*, line LINE"),
    ],
)
def test_an_evaluator_that_cannot_run_on_a_gpu_gets_the_reason(code, reason, monkeypatch, tmp_path):
    path = changed("tables", "real sum =", f"{code} real sum =", tmp_path / "changed.ez")
    with pytest.raises(
        GpuUnsupported, match=reason.replace("LINE", str(line_of("tables", "real sum")))
    ):
        compile_for_gpu(path, monkeypatch)


@pytest.mark.gpu
def test_only_auto_falls_back_to_the_cpu(run):
    assert "cannot run on a GPU" in run("chain", device="cuda", code=2)[1]
    result, err = run("chain", "--json", device="auto")
    assert result["device"] == "cpu"
    assert "Using the CPU, as the evaluator" in err


@pytest.mark.gpu
def test_gpus_share_the_work_and_draw_the_cpus_random_numbers(run):
    noisy = changed("memetic", "return Genome.x >", "return random(0, 1000); return Genome.x >")
    devices = "cpu", "cuda", "cuda:0,cuda:0"
    cpu, *gpus = (rows(run(noisy, "-p301", device=name)[0]) for name in devices)
    np.testing.assert_array_equal(gpus, [cpu, cpu])
    trees = [rows(run("regression", "-g3", device=name)[0]) for name in devices[1:]]
    np.testing.assert_array_equal(*trees)


@pytest.mark.gpu
def test_a_crash_on_the_gpu_names_the_evaluator(tmp_path):
    wild = "return *(volatile int*)(8LL * Genome.x + 8); return Genome.x >"
    path = changed("memetic", "return Genome.x >", wild, tmp_path / "wild.ez")
    words = [sys.executable, "-m", "warpbreed", "run", path, "--device=cuda"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert f"line {line_of('memetic', '::evaluator')}: the evaluator crashed" in done.stderr
