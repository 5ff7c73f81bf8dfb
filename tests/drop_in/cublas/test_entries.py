"""The drop-in's entries, beside the stand-in for cuBLAS and beside the real one."""

import pytest
from conftest import NAMES

UNUSUAL = "cuBLAS: an argument or a mode that matmill does not take"


def check_all_served(done, draws):
    for name in NAMES:
        where = "matmill" if "gemm" in name.lower() else "matmill, halved"
        # Scalars of f16 on the device are left to cuBLAS.
        assert done.went[name].get(where, 0) >= draws - draws // 3, (name, done.went[name])
        assert "Ex" in name or name[0] == "H" or done.went[name] == {where: draws}
    assert done.went["LtMatmul"]["matmill"] >= 11 * draws


def test_every_entry_gives_what_cublas_gives(run):
    check_all_served(run("every_entry", "6", "33", "80"), 6)


def test_every_entry_of_release_12(posing):
    check_all_served(posing("every_entry", "3", "33", "40", machine="ram12"), 3)


def test_every_entry_at_sizes_that_are_emulated_on_a_gpu(real):
    check_all_served(real("every_entry", "3", "400", "600"), 3)


def test_bad_arguments_get_the_status_that_cublas_gives(run):
    assert all(where.startswith("cuBLAS") for where in run("bad_arguments").places)


def test_other_modes_go_to_cublas(run):
    assert run("modes").places == {UNUSUAL, "cuBLAS: pedantic arithmetic was asked for"}


def test_attributes_that_are_not_understood_go_to_cublas(posing):
    assert posing("unknown_attributes").went == {"LtMatmul": {UNUSUAL: 4}}


@pytest.mark.parametrize(("override", "precision"), [("", "2"), ("0", "0")])
def test_streams_are_kept_and_tf32_is_only_where_asked_for(posing, override, precision):
    posing("streams_and_precisions", precision, NVIDIA_TF32_OVERRIDE=override)


def test_threads(run):
    assert run("threads").went == {"Sgemm_v2": {"matmill": 20}, "Dtrsm_v2": {"matmill, halved": 20}}


def test_only_calls_that_gain_leave_cublas(posing):
    assert posing("by_the_model", MATMILL_CUBLAS="auto").went == {
        "Sgemm_v2": {"cuBLAS: too small to gain": 1},
        "Dgemm_v2": {"cuBLAS: modelled to be about as fast": 1},
        "Sgemm_v2_64": {"matmill": 1},
        "Hgemm": {"cuBLAS: its type gains nothing": 1},
    }


def test_with_no_memory_to_spare_calls_pass_through(posing):
    went = posing("short_of_memory", MATMILL_CUBLAS="").went
    assert went == {"Sgemm_v2": {"matmill": 2, "cuBLAS: there is no memory to spare": 2}}


def test_failures(posing):
    assert posing("failures").went["Dgemm_v2"]["matmill, which failed"] == 2


@pytest.mark.parametrize(("mode", "passed_on"), [("always", "1 0 0"), ("off", "1 1 1")])
def test_each_library_keeps_its_own_release(posing, mode, passed_on):
    assert posing("releases", MATMILL_CUBLAS=mode).stdout.strip() == passed_on


def test_run_loads_it_and_calls_go_on_with_no_device(without_device):
    assert without_device("threads").places == {"cuBLAS: matmill cannot use the GPU"}


def test_the_log_says_if_nothing_came_and_names_a_bad_setting(without_device):
    log = without_device(script="routines.py", MATMILL_CUBLAS="yes").stderr
    assert 'MATMILL_CUBLAS must be auto, always or off; ignoring "yes"' in log
    assert "matmill: no calls of cuBLAS came to the drop-in\n" in log
    assert without_device("threads", MATMILL_LOG="").stderr == ""


def test_graphs_on_a_gpu(real):
    assert real("graphs").places == {"matmill", "matmill, halved"}


def test_the_program_can_have_all_the_memory_of_the_gpu(real):
    done = real("full_memory")
    if "8192, f32 to f32: cublas" in done.stderr:
        pytest.skip("this card does not emulate f32, so matmill has no memory to give up")
    assert done.went == {"Sgemm_v2": {"matmill": 2, "cuBLAS: there is no memory to spare": 1}}
