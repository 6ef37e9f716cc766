// PyTorch's start callback returns a unique_ptr. C++ returns that through a pointer which the caller
// supplies, in a way that no C function of that size does.
#pragma once

// Defines `void NAME(void)`, to be registered with PyTorch. It returns an empty unique_ptr, and calls
// `void FUNCTION(const struct tp_torch_record *)`.
#if defined(__x86_64__)

// The pointer is a hidden first argument, and the result.
#define TP_TORCH_START_CALLBACK(NAME, FUNCTION)                                                              \
    static void **NAME##_returning(void **result, const struct tp_torch_record *record)                      \
    {                                                                                                        \
        FUNCTION(record);                                                                                    \
        *result = NULL;                                                                                      \
        return result;                                                                                       \
    }                                                                                                        \
    static void (*const NAME)(void) = (void (*)(void))NAME##_returning

#elif defined(__aarch64__)

// The pointer is in x8. The first instruction is the landing pad `bti c`.
#define TP_TORCH_START_CALLBACK(NAME, FUNCTION)                                                              \
    __attribute__((visibility("hidden"))) void NAME(void);                                                   \
    __attribute__((used, visibility("hidden"))) void NAME##_body(const struct tp_torch_record *record);      \
    void NAME##_body(const struct tp_torch_record *record)                                                   \
    {                                                                                                        \
        FUNCTION(record);                                                                                    \
    }                                                                                                        \
    __asm__(".pushsection .text\n.balign 4\n.global " #NAME "\n.hidden " #NAME "\n.type " #NAME              \
            ", %function\n" #NAME ":\nhint 34\nstr xzr, [x8]\nb " #NAME "_body\n.popsection")

#endif
