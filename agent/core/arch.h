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

#else
#error "The agent supports x86-64 and aarch64."
#endif
