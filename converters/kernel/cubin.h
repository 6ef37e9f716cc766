// What can be read from a stored cubin. Callable from any thread; the caller frees each result.
#pragma once

#include <stddef.h>

// The PTX that the compiler embedded, or NULL if there is none or the bytes are no ELF file. May alter them.
char *tp_cubin_ptx(char *cubin, size_t size);

// The path of nvdisasm: TRITON_NVDISASM_PATH, else from PATH or the toolkit. NULL if there is none.
char *tp_find_nvdisasm(void);

// The function's SASS with its source lines, laid out as tritonparse's tracer does. NULL if nvdisasm fails.
char *tp_cubin_sass(const char *nvdisasm, const char *cubin, size_t size, const char *function);
