#include "converters/knowledge/naming.h"
#include "converters/knowledge/short_names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

// frames has the file and function of each, outermost first. Returns the function of the user's own.
static const char *own_function(const char *const *frames, uint32_t line)
{
    struct tp_call calls[8];
    size_t count = 0;
    for (; frames[2 * count]; count++)
        calls[count] = (struct tp_call){
            count ? &calls[count - 1] : NULL, frames[2 * count + 1], frames[2 * count], "", line, 0, 0};
    return tp_user_call(&calls[count - 1])->function;
}

static void finds_the_users_own_frame(void **state)
{
    (void)state;
    const char *const torch = "/venv/lib/python3.12/site-packages/torch/nn/module.py";
    const char *const package = "/venv/lib/python3.12/site-packages/vllm/model.py";
    const char *const generated = "/cache/ab/cabcdefghijklmnopqrstuvwxyz234567abcdefghijklmnopqrs.py";
    assert_string_equal(
        own_function((const char *[]){"/app/a.py", "mine", package, "theirs", torch, "t", NULL}, 1), "mine");
    assert_string_equal(
        own_function((const char *[]){"<frozen runpy>", "r", package, "theirs", torch, "t", NULL}, 1),
        "theirs");
    assert_string_equal(
        own_function((const char *[]){"a.py", "mine", generated, "call", "<string>", "launcher", NULL}, 1),
        "mine");
    assert_string_equal(
        own_function((const char *[]){"<string>", "mine", torch, "t", "<string>", "launcher", NULL}, 2),
        "mine");
    // The first line of `python -c` is the whole command, which says nothing.
    assert_string_equal(own_function((const char *[]){"<string>", "mine", torch, "t", NULL}, 1), "t");
    assert_string_equal(own_function((const char *[]){"/app/sim", "main", "/app/sim", "cudaLaunchKernel",
                                                      "/lib/libcuda.so.1", "", NULL},
                                     0),
                        "main");
}

static void assert_shortened(const char *name, size_t width, const char *expected)
{
    char *shortened = tp_unique_kernel_name(NULL, name, width);
    assert_string_equal(shortened, expected);
    free(shortened);
}

static void shortens_only_as_far_as_needed(void **state)
{
    (void)state;
    const char *name = "void at::(anonymous namespace)::map<4, at::Add<at::Half> >(int, void (*)(int))";
    assert_shortened(name, 100, name);
    assert_shortened(name, 60, "at::(anonymous namespace)::map<4, at::Add<at::Half> >");
    assert_shortened(name, 20, "map<4, Add<Half> >");
    name = "void at::native::elementwise_kernel<128, 2, "
           "at::native::gpu_kernel_impl_nocast<at::native::BinaryFunctor<float, "
           "float, float, at::native::binary_internal::MulFunctor<float> > "
           ">(at::TensorIteratorBase&)::{lambda(int)#1}>(int)";
    assert_shortened(name, 35, "elementwise_kernel<MulFunctor, ...>");
    assert_shortened(name, 52, "elementwise_kernel<128, float, MulFunctor, int, ...>");
    assert_shortened("std::enable_if<!(false), void>::type gemvx::kernel<int, 6>(int)", 30,
                     "gemvx::kernel<int, 6>");
    assert_shortened("at::Blas::mm(int, int, int) const [clone .isra.0]", 20, "at::Blas::mm");
    assert_shortened(")>(<::", 0, ")>(<::");
}

static void only_inductors_numbers_are_no_part_of_a_name(void **state)
{
    (void)state;
    assert_int_equal(tp_kernel_family_length("triton_poi_fused_add_12"), 20);
    assert_int_equal(tp_kernel_family_length("triton_log2"), 11);
    assert_int_equal(tp_kernel_family_length("gemm_128"), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_users_own_frame),
        cmocka_unit_test(shortens_only_as_far_as_needed),
        cmocka_unit_test(only_inductors_numbers_are_no_part_of_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
