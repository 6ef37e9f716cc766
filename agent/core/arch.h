// Everything that depends on the processor.
#pragma once

#include <elf.h>
#include <stdint.h>

#if defined(__x86_64__)

enum {
    TP_FRAME_POINTER_REGISTER = 6,
    TP_RELOCATION_CALL = R_X86_64_JUMP_SLOT,
    TP_RELOCATION_ADDRESS = R_X86_64_GLOB_DAT,
};

// Where the address that a callee returns to is stored: the call instruction pushed it.
static inline uintptr_t tp_return_slot(uintptr_t caller_stack_pointer, uintptr_t callee_frame_pointer)
{
    (void)callee_frame_pointer;
    return caller_stack_pointer - 8;
}

// Defines NAME(a, b). It returns CHOOSE(a, b, return address) unless that is NULL, and otherwise jumps to
// TARGET(a, b), which thus sees NAME's caller as its own. C cannot promise such a jump.
#define TP_DEFINE_DETOUR(NAME, CHOOSE, TARGET)                                                               \
    __asm__(".pushsection .text; .globl " #NAME "; .hidden " #NAME "; .type " #NAME ", @function; " #NAME    \
            ":"                                                                                              \
            ".cfi_startproc; endbr64; mov (%rsp), %rdx; sub $24, %rsp; .cfi_adjust_cfa_offset 24;"           \
            "mov %rdi, (%rsp); mov %rsi, 8(%rsp); call " #CHOOSE "; mov (%rsp), %rdi; mov 8(%rsp), %rsi;"    \
            "add $24, %rsp; .cfi_adjust_cfa_offset -24; test %rax, %rax; jz " #TARGET "@PLT; ret;"           \
            ".cfi_endproc; .popsection")

#elif defined(__aarch64__)

enum {
    TP_FRAME_POINTER_REGISTER = 29,
    TP_RELOCATION_CALL = R_AARCH64_JUMP_SLOT,
    TP_RELOCATION_ADDRESS = R_AARCH64_GLOB_DAT,
};

// Where the address that a callee returns to is stored: in the callee's frame record, if it keeps one.
static inline uintptr_t tp_return_slot(uintptr_t caller_stack_pointer, uintptr_t callee_frame_pointer)
{
    (void)caller_stack_pointer;
    return callee_frame_pointer + 8;
}

#define TP_DEFINE_DETOUR(NAME, CHOOSE, TARGET)                                                               \
    __asm__(".pushsection .text; .balign 4; .globl " #NAME "; .hidden " #NAME "; .type " #NAME               \
            ", %function; " #NAME ":"                                                                        \
            "hint 34; stp x29, x30, [sp, -32]!; stp x0, x1, [sp, 16]; mov x2, x30; bl " #CHOOSE ";"          \
            "mov x2, x0; ldp x0, x1, [sp, 16]; ldp x29, x30, [sp], 32; cbnz x2, 1f; b " #TARGET ";"          \
            "1: mov x0, x2; ret; .popsection")

#else
#error "The agent supports x86-64 and aarch64."
#endif
