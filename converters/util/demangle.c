#include "converters/util/demangle.h"

#include "common/kernel_names.h"
#include "converters/util/memory.h"

char *tp_demangle(const char *symbol)
{
    char *signature = tp_symbol_signature(symbol, TP_STACK_OF_8_MB);
    return signature ? signature : tp_strdup(symbol);
}

char *tp_function_name(const char *signature)
{
    char *name = tp_strdup(signature);
    tp_write_function_name(signature, name);
    return name;
}
