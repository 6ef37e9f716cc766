#include "agent/core/timed_functions.h"
#include "tests/unit/unit.h"

static void expect(const char *symbol, const char *name, Tpagent__Api api, bool is_asynchronous)
{
    uint8_t number = tp_timed_function_number(symbol);
    assert_int_not_equal(number, 0);
    assert_string_equal(tp_timed_function(number)->name, name);
    assert_int_equal(tp_timed_function(number)->api, api);
    assert_int_equal(tp_timed_function(number)->is_asynchronous, is_asynchronous);
    assert_int_equal(tp_timed_function_number(name), number);
}

UNIT_TEST(every_copy_and_memset_is_timed_under_its_own_name)
{
    expect("cuMemcpyWithAttributesAsync_ptsz", "cuMemcpyWithAttributesAsync", TPAGENT__API__API_COPY_ASYNC,
           true);
    expect("cuMemcpy3DWithAttributesAsync", "cuMemcpy3DWithAttributesAsync", TPAGENT__API__API_COPY_ASYNC,
           true);
    expect("cuMemcpyBatchAsync_v2_ptsz", "cuMemcpyBatchAsync", TPAGENT__API__API_COPY_ASYNC, true);
    expect("cuMemcpy_ptds", "cuMemcpy", TPAGENT__API__API_COPY, false);
    expect("cuMemcpyOfAFutureKind_v3", "cuMemcpyOfAFutureKind", TPAGENT__API__API_COPY, false);
    expect("cuMemsetD8_v2", "cuMemsetD8", TPAGENT__API__API_MEMSET, true);
    expect("cuMemsetD64Async", "cuMemsetD64Async", TPAGENT__API__API_MEMSET, true);
}

UNIT_TEST(other_calls_go_by_their_whole_name)
{
    expect("cuCtxSynchronize_v2", "cuCtxSynchronize", TPAGENT__API__API_DEVICE_SYNCHRONIZE, false);
    expect("cuMemAllocAsync_ptsz", "cuMemAllocAsync", TPAGENT__API__API_ALLOCATE, true);
    const char *untimed[] = {"cuMemSetMemPool", "cuGraphAddMemcpyNode", "cuMemMapArrayAsync", "cuMem", ""};
    for (size_t i = 0; i < TP_COUNT(untimed); i++)
        assert_int_equal(tp_timed_function_number(untimed[i]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_copy_and_memset_is_timed_under_its_own_name),
        cmocka_unit_test(other_calls_go_by_their_whole_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
