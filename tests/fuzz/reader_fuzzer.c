// A segment, through the reader and every consumer of it.
#include "converters/formats/format.h"
#include "proto/frame.h"
#include "tests/fuzz/harness.h"

#include <ftw.h>
#include <stdio.h>

#define RUN(...) tp_fuzz_command((const char *const[]){__VA_ARGS__, "fuzz.tpt", NULL})

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tp_fuzz_silence();
    tp_fuzz_write_file("fuzz.tpt", TP_SEGMENT_MAGIC, data, size);
    RUN("dump");
    RUN("dump", "--kernel", "*a*", "--nvtx", "*", "--from", "0", "--to", "9", "--steady");
    RUN("report", "--by", "stack");
    RUN("report", "--json");
    for (size_t i = 0; tp_format_names[i]; i++) {
        bool is_folder = strcmp(tp_format_names[i], "tritonparse") == 0;
        RUN("export", "--format", tp_format_names[i], "--full-source", "--launches", "2", "-o",
            is_folder ? "logs" : "-");
    }
    nftw("logs", remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
