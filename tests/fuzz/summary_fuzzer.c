// A summary, through the commands that read one.
#include "proto/frame.h"
#include "tests/fuzz/harness.h"

#define RUN(...) tp_fuzz_command((const char *const[]){__VA_ARGS__, "fuzz.tps", NULL})

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const views[] = {"kernel", "stack", "nvtx", "shape", "graph",
                                        "rank",   "step",  "idle", "op"};
    tp_fuzz_silence();
    tp_fuzz_write_file("fuzz.tps", TP_SUMMARY_MAGIC, data, size);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        RUN("report", "--by", views[i]);
    RUN("report", "--json");
    RUN("summarize", "-o", "merged.tps");
    return 0;
}
