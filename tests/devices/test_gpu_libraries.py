"""A GPU whose libraries do not work is left unused, with advice. Only the GPU is mocked."""

import functools
import os
import subprocess
import sys

import numpy as np
import pytest

import warpbreed as wb
from benchmarks.clusters import local_cluster
from tests.helpers.other_hardware import needs_cuda_compilers
from warpbreed.devices import cuda_compiler, cuda_driver, gpu_check, gpu_packages, nvrtc
from warpbreed.devices.gpu_check import why_unusable
from warpbreed.devices.selection import choose_device
from warpbreed.errors import InputError

T4 = cuda_driver.GpuInfo(0, "Tesla T4", 15 << 30, 40, (7, 5), 13)
COLAB = """cuda_bindings-12.9.7 cuda_core-0.3.2 cupy_cuda12x-14.0.1 numba_cuda-0.22.2
nvidia_cuda_nvcc_cu12-12.8.93 nvidia_cublas_cu12-12.8.4"""
CUDA_13 = "cuda_bindings-13.5.1 cupy_cuda13x-14.2.0 nvidia_nvvm-13.5.79"
QUICK = {"max_generations": 1, "algorithm": wb.DE(8)}
SPACE = wb.Reals(0, 1, size=2)


def install(folder, packages):
    for package in packages.split():
        (folder / f"{package}.dist-info").mkdir(parents=True, exist_ok=True)
    return str(folder)


def packages_in(monkeypatch, *folders):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", list(folders))
        return gpu_packages.installed()


@pytest.mark.parametrize(
    ("packages", "cuda", "commands"),
    [
        ("", 12, 'pip install ".[cuda12]"'),
        ("", 14, 'pip install ".[cuda13]"'),
        (COLAB, 13, 'pip install ".[cuda12]"'),
        ("cuda_bindings-12.9.4", 13, 'pip install ".[cuda12]"'),
        (CUDA_13, 13, 'pip install ".[cuda13]"'),
        (CUDA_13, 12, 'pip uninstall -y cupy-cuda13x nvidia-nvvm, then pip install ".[cuda12]"'),
        ("cupy_cuda11x-13.6.0", 12, 'pip uninstall -y cupy-cuda11x, then pip install ".[cuda12]"'),
        (
            f"{COLAB} cupy_cuda13x-14.2.0",
            13,
            'pip uninstall -y cupy-cuda12x cupy-cuda13x, then pip install ".[cuda12]"',
        ),
    ],
)
def test_the_advice_never_leaves_two_cupy_packages(packages, cuda, commands, tmp_path, monkeypatch):
    found = packages_in(monkeypatch, install(tmp_path, packages))
    assert gpu_packages.repair_advice(found, cuda).startswith(f"Run {commands} in ")


def test_the_advice_for_damaged_files_removes_only_what_the_extra_restores(tmp_path, monkeypatch):
    advice = gpu_packages.repair_advice(packages_in(monkeypatch, install(tmp_path, COLAB)), 13)
    removed = "cuda-bindings cupy-cuda12x nvidia-cuda-nvcc-cu12"
    assert advice.endswith(f"first run pip uninstall -y {removed}.")


def test_a_cupy_that_hides_another_is_no_conflict(tmp_path, monkeypatch):
    own = install(tmp_path / "own", f"{CUDA_13} cupy_xarray-0.1.4")
    assert not gpu_packages.conflicting_cupy(
        packages_in(monkeypatch, own, install(tmp_path, COLAB))
    )


@pytest.fixture
def t4(monkeypatch):
    """A T4 whose libraries have not been tried yet."""
    monkeypatch.setattr(cuda_driver, "list_gpus", lambda: [T4])
    monkeypatch.setattr(gpu_check, "_failure", functools.cache(gpu_check._failure.__wrapped__))
    monkeypatch.setattr(gpu_check, "_run", lambda gpu, code: b"")
    monkeypatch.setenv("PYTHONPATH", os.urandom(8).hex(), prepend=os.pathsep)  # a trial of its own
    monkeypatch.setattr("cupy.cuda.runtime.getDeviceCount", lambda: 1)


def fail(*arguments):
    raise AttributeError("no NPDatetime")


@needs_cuda_compilers
@pytest.mark.parametrize(
    ("module", "name"),
    [(cuda_compiler, "module_ptx"), (nvrtc, "cubin_of_cpp")],
)
def test_each_compiler_is_tried(t4, monkeypatch, module, name):
    monkeypatch.setattr(module, name, fail)
    assert "(AttributeError: no NPDatetime). Run pip install" in why_unusable(T4)


@needs_cuda_compilers
def test_a_kernel_that_compiles_but_does_not_run(t4, monkeypatch):
    monkeypatch.setattr(gpu_check, "_run", fail)
    assert "no NPDatetime" in why_unusable(T4)


@needs_cuda_compilers
def test_libraries_that_are_newer_than_the_driver(t4, monkeypatch):
    monkeypatch.setattr(gpu_check, "linker_major", lambda: 13)
    assert "the driver is for CUDA 12" in why_unusable(T4._replace(cuda_version=12))


@needs_cuda_compilers
def test_cupy_that_cannot_be_imported(t4, monkeypatch):
    monkeypatch.setattr(gpu_check, "import_module", fail)
    assert "CuPy cannot reach Tesla T4 (AttributeError" in why_unusable(T4)


@needs_cuda_compilers
def test_auto_uses_the_cpu_and_cuda_is_refused(t4, monkeypatch, command):
    monkeypatch.setattr(nvrtc, "cubin_of_cpp", fail)
    advice = r'no NPDatetime.* pip install "\.\[cuda1[23]\]"'
    for islands in (None, wb.Islands(2)):
        with pytest.warns(UserWarning, match=f"Using the CPU.*{advice}"):
            assert wb.minimize(np.sum, SPACE, islands=islands, **QUICK).device == "cpu"
        with pytest.raises(InputError, match=advice):
            wb.minimize(np.sum, SPACE, islands=islands, device="cuda", **QUICK)
    with pytest.warns(UserWarning, match=f"Using the CPU.*{advice}"):
        wb.Optimizer(SPACE, device="auto")
    code, output, _ = command("info")
    assert code == 0
    assert f"cuda:0     {why_unusable(T4)}\nauto uses  cpu\n" in output


def test_a_dask_worker_gives_advice_for_its_own_packages(tmp_path):
    def with_conflicting_cupy(folder, gpu):
        sys.path.append(folder)
        cuda_driver.list_gpus = lambda: [gpu]

    with local_cluster(1) as client:
        client.run(with_conflicting_cupy, install(tmp_path, f"{COLAB} {CUDA_13}"), T4)
        options = QUICK | {"islands": wb.Islands(2, client)}
        with pytest.warns(UserWarning, match="Using the CPU.*pip uninstall -y cupy-cuda12x cupy"):
            wb.minimize(np.sum, SPACE, **options)
        with pytest.raises(InputError, match="overwrite each other"):
            wb.minimize(np.sum, SPACE, device="cuda", **options)


@needs_cuda_compilers
def test_a_trial_is_repeated_after_an_install_or_a_failure(t4, monkeypatch, tmp_path):
    monkeypatch.setenv("WARPBREED_CACHE_DIR", str(tmp_path / "cache"))  # which lacks the kernel
    assert why_unusable(T4) is None
    monkeypatch.setattr("warpbreed.devices.cuda.module_ptx", fail)  # first, as this may import it
    monkeypatch.setattr(cuda_compiler, "module_ptx", fail)
    gpu_check._failure.cache_clear()
    assert why_unusable(T4) is None
    with monkeypatch.context() as patch:
        patch.syspath_prepend(install(tmp_path, "cuda_core-9.0.0"))
        assert why_unusable(T4)

    def kernel(item):
        pass

    with pytest.raises(InputError, match=r"no NPDatetime.*pip install"):
        choose_device("cuda").launch(kernel, range(1))
    assert choose_device("auto").name == "cpu"


@needs_cuda_compilers
def test_a_kernel_at_fault_is_not_blamed_on_the_libraries(t4):
    def kernel(item):
        return item.no_such_attribute

    with pytest.raises(Exception, match="no_such_attribute") as raised:
        choose_device("cuda").launch(kernel, range(1))
    assert not isinstance(raised.value, InputError)
    assert why_unusable(T4) is None


TRIAL = """
import sys
import cupy
from warpbreed.devices import cuda_driver, gpu_check

cupy.cuda.runtime.getDeviceCount = lambda: 1
gpu_check._run = lambda gpu, code: b""
gpu = cuda_driver.GpuInfo(0, "T4", 1, 1, (7, 5), 13)
print(gpu_check.why_unusable(gpu), "cuda.bindings.nvvm" in sys.modules)
"""


@needs_cuda_compilers
def test_a_warm_start_imports_no_compiler():
    first, second = (subprocess.check_output([sys.executable, "-c", TRIAL]) for _ in range(2))
    assert first.split()[0] == b"None"
    assert second.split() == [b"None", b"False"]


@needs_cuda_compilers
def test_a_real_gpu_passes_the_trial():
    """The tests that are marked for a GPU would only skip if it were wrongly refused."""
    gpus = [gpu for gpu in cuda_driver.list_gpus() if gpu.capability >= T4.capability]
    if not gpus:
        pytest.skip("needs an NVIDIA GPU")
    assert gpu_check._run(gpus[0], lambda: gpu_check._compile(gpus[0])) == b""
    assert why_unusable(gpus[0]) is None
