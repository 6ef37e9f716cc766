// C++ symbols as people write them. Callable from any thread; the caller frees each result.
#pragma once

// The whole signature, or a copy of a symbol that is not mangled.
char *tp_demangle(const char *symbol);

// The qualified name in a demangled signature: no return type, template arguments or parameters.
char *tp_function_name(const char *signature);
