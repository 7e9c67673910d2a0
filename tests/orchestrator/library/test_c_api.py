import ctypes
import shutil
import subprocess

import pytest

from tests.orchestrator.library.c_programs import run_c
from tests.orchestrator.library.handmade import FAILURE, Workshop, showcase


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    shop = Workshop()
    return shop.publish(tmp_path_factory.mktemp("c") / "dé mo's", *showcase(shop))


def test_a_cpu_that_lacks_an_instruction_is_told_so(tmp_path, monkeypatch):
    features = "tilewright.orchestrator.library.source.required_features"
    monkeypatch.setattr(features, lambda _: ("avx4096",))
    shop = Workshop()
    main = """
    tw_demo_add_context *context;
    tw_memref_f32_1d none = {NULL, NULL, 0, {0}, {1}};
    CHECK(tw_demo_add_create(&context, 1) == TW_WRONG_CPU && !context);
    puts(tw_demo_add_message(_mlir_ciface_add(&none, &none, &none)));
    """
    printed = run_c(shop.publish(tmp_path / "out", shop.add()), tmp_path, main)
    assert "needs avx4096 instructions, which this CPU lacks" in printed


def test_clones_share_weights_until_one_binds_its_own(library, tmp_path):
    main = """
    tw_demo_affine_context *first, *second, *third;
    float x[6] = {1, 1, 1, 2, 2, 2}, w[3] = {1, 2, 3}, ones[3] = {1, 1, 1}, y[6];
    CHECK(tw_demo_affine_create(&first, 1) == TW_OK);
    CHECK(tw_demo_affine_run(first, x, y, 1) == TW_NOT_BOUND);
    CHECK(tw_demo_affine_bind(first, w, 1.0f) == TW_OK);
    CHECK(tw_demo_affine_clone(&second, first, 2) == TW_OK);
    CHECK(tw_demo_affine_clone(&third, first, 2) == TW_OK);
    tw_demo_affine_destroy(first);
    CHECK(tw_demo_affine_bind(third, ones, 0.0f) == TW_OK);
    CHECK(tw_demo_affine_run(second, x, y, 2) == TW_OK);
    printf("%g %g ", y[0], y[5]);
    CHECK(tw_demo_affine_run(third, x, y, 2) == TW_OK);
    printf("%g %g", y[0], y[5]);
    tw_demo_affine_destroy(second);
    tw_demo_affine_destroy(third);
    """
    assert run_c(library, tmp_path, main) == "8 96 4 8"


def test_size_errors_come_before_any_memory_is_touched(library, tmp_path):
    main = """
    tw_demo_pairs_context *pairs;
    tw_demo_affine_context *affine;
    CHECK(tw_demo_pairs_create(&pairs, -1) == TW_NEGATIVE_SIZE && !pairs);
    CHECK(tw_demo_affine_create(&affine, INT64_MAX) == TW_OUT_OF_MEMORY && !affine);
    CHECK(tw_demo_pairs_create(&pairs, 8) == TW_OK);
    CHECK(tw_demo_pairs_run(pairs, NULL, NULL, NULL, 9) == TW_SIZE_EXCEEDS_CONTEXT);
    CHECK(tw_demo_pairs_run(pairs, NULL, NULL, NULL, -1) == TW_NEGATIVE_SIZE);
    puts(tw_demo_pairs_message(tw_demo_pairs_run(pairs, NULL, NULL, NULL, 0)));
    tw_memref_f32_1d four = {NULL, NULL, 0, {4}, {1}}, five = {NULL, NULL, 0, {5}, {1}};
    puts(tw_demo_add_message(_mlir_ciface_add(&four, &five, &four)));
    puts(tw_demo_add_message(_mlir_ciface_add(&four, &four, &five)));
    """
    assert run_c(library, tmp_path, main).splitlines() == [
        "x must not be empty",
        "the sizes of argument 1 disagree with its type f32[s0]",
        "the sizes of result 0 disagree with its type f32[s0]",
    ]


def test_a_failure_message_arrives_as_written(library, tmp_path):
    main = """
    float x = -1;
    tw_memref_f32_0d cell = {&x, &x, 0};
    fputs(tw_demo_guarded_message(_mlir_ciface_guarded(&cell)), stdout);
    """
    assert run_c(library, tmp_path, main) == FAILURE


def test_descriptors_may_have_offsets_strides_and_overlaps(library, tmp_path):
    main = """
    float x[7] = {-1, 1, 2, 3, 4, 5, 6}, y[8] = {0};
    tw_memref_f32_2d transposed = {x, x, 1, {2, 3}, {1, 2}}, padded = {y, y, 1, {2, 3}, {4, 1}};
    CHECK(_mlir_ciface_embedded(&transposed, &padded) == TW_OK);
    for (int i = 0; i < 8; i++) printf("%g ", y[i]);
    tw_memref_f32_1d head = {x, x, 1, {3}, {1}}, tail = {x, x, 2, {3}, {1}};
    tw_memref_f32_1d backwards = {x, x, 6, {3}, {-1}}, empty = {NULL, NULL, 0, {0}, {7}};
    CHECK(_mlir_ciface_axpy(10, &head, &tail) == TW_OK);
    CHECK(_mlir_ciface_axpy(-1, &head, &backwards) == TW_OK);
    CHECK(_mlir_ciface_axpy(1, &empty, &empty) == TW_OK);
    for (int i = 0; i < 7; i++) printf(" %g", x[i]);
    """
    assert run_c(library, tmp_path, main) == "0 2 12 30 0 4 16 36  -1 1 12 23 11 -7 5"


def test_the_wrapper_serves_many_threads_and_growing_sizes(library, tmp_path):
    worker = """
    static void *work(void *argument) {
      float k = *(int *)argument, w[3] = {k, k, k}, x[900], y[900];
      for (int rows = 1; rows <= 300; rows++) {
        for (int i = 0; i < 3 * rows; i++) x[i] = i;
        tw_memref_f32_2d in = {x, x, 0, {rows, 3}, {3, 1}}, out = {y, y, 0, {rows, 3}, {3, 1}};
        tw_memref_f32_1d weights = {w, w, 0, {3}, {1}};
        CHECK(_mlir_ciface_affine(&in, &weights, 1, &out) == TW_OK);
        for (int i = 0; i < 3 * rows; i++) CHECK(y[i] == i * 4 * k * (k + 1));
      }
      return NULL;
    }
    """
    main = """
    pthread_t threads[4];
    int numbers[4] = {1, 2, 3, 4};
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, &numbers[i]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    printf("done");
    """
    assert run_c(library, tmp_path, main, before=worker) == "done"


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_header_serves_cpp(library, tmp_path):
    main = 'printf("%s", tw_demo_main_message(TW_OK));'
    assert run_c(library, tmp_path, main, compiler=["c++"]) == "success"


def test_only_the_api_is_exported(library):
    (code,) = library.glob("*/libdemo.so")
    table = subprocess.check_output(["nm", "-D", "--defined-only", code], text=True)
    names = {line.split()[-1] for line in table.splitlines()}
    assert all(name.startswith(("tw_demo_", "_mlir_ciface_")) for name in names)
    assert {"_mlir_ciface_main", "_mlir_ciface_a_b", "tw_demo_a_b_2_run"} <= names
    assert ctypes.CDLL(code)["_mlir_ciface_a.b"]
