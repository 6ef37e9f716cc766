// What kind of work a kernel does. Callable from any thread.
#pragma once

enum tp_work_kind {
    TP_KIND_OTHER,
    TP_KIND_GEMM,
    TP_KIND_ATTENTION,
    TP_KIND_CONVOLUTION,
    TP_KIND_NORMALIZATION,
    TP_KIND_ELEMENTWISE,
    TP_KIND_REDUCTION,
    TP_KIND_COMMUNICATION,
};

enum {
    TP_WORK_KINDS = TP_KIND_COMMUNICATION + 1,
};

extern const char *const tp_work_kind_names[TP_WORK_KINDS];

// The operator that the program called decides, then the innermost, then the kernel's name. Each may be NULL.
enum tp_work_kind tp_work_kind(const char *outer, const char *operator_name, const char *kernel);
