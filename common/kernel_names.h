// C++ symbols as people write them, and the one rule by which a glob selects a kernel. Callable from any
// thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The demangler needs up to megabytes of stack. Where that may be lacking, it runs on a thread of its own.
enum tp_caller_stack {
    TP_STACK_OF_ANY_SIZE,
    TP_STACK_OF_8_MB,
};

// Takes out each "[abi:...]", in place. Numba fills those with a counter and its options, which nobody reads.
void tp_drop_abi_tags(char *signature);

// The whole signature without ABI tags, which the caller frees. NULL if the symbol is not mangled, or memory
// ran out.
char *tp_symbol_signature(const char *symbol, enum tp_caller_stack stack);

// Writes the signature's qualified name, without return type, template arguments or parameters. name has room
// for a copy of the signature.
void tp_write_function_name(const char *signature, char *name);

// Tries the symbol, its signature (which may be NULL), and the function's name with and without namespaces.
// A name as a report prints it, shortened, selects its kernel too.
bool tp_kernel_matches(const char *const *globs, size_t count, const char *symbol, const char *signature);
