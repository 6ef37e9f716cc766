#include "converters/util/demangle.h"

#include "converters/util/buffer.h"
#include "converters/util/memory.h"
#include "converters/util/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    // The demangler takes about 100 bytes of stack for each byte of a symbol. Its own limit of 1,024 bytes is
    // too low for CUTLASS.
    LONGEST_SYMBOL = 16 << 10,
    // Back-references let a short symbol expand exponentially.
    LONGEST_SIGNATURE = 256 << 10,
};

struct demangling {
    struct tp_buffer signature;
    jmp_buf too_long;
};

static void add_piece(const char *piece, size_t size, void *context)
{
    struct demangling *demangling = context;
    // The callback interface allocates nothing, so leaving it leaks nothing.
    if (demangling->signature.size + size > LONGEST_SIGNATURE)
        longjmp(demangling->too_long, 1);
    tp_buffer_add(&demangling->signature, piece, size);
}

static bool demangle(const char *symbol, struct demangling *demangling)
{
    if (setjmp(demangling->too_long))
        return false;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, add_piece,
                                      demangling);
}

char *tp_demangle(const char *symbol)
{
    struct demangling demangling = {0};
    if (tp_starts_with(symbol, "_Z") && strlen(symbol) <= LONGEST_SYMBOL && demangle(symbol, &demangling))
        return tp_buffer_take(&demangling.signature);
    tp_buffer_free(&demangling.signature);
    return tp_strdup(symbol);
}

char *tp_function_name(const char *signature)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *end = strrchr(signature, ')');
    if (!end || (end[1] && end[1] != ' '))
        return tp_strdup(signature);
    struct tp_buffer name = {0};
    size_t depth = 0;
    for (const char *at = signature; at < end; at++) {
        if (tp_starts_with(at, anonymous))
            at += sizeof anonymous - 2;
        else if (strchr("<({", *at))
            depth++;
        else if (strchr(">)}", *at) && depth)
            depth--;
        else if (!depth && tp_starts_with(at, " const"))
            at += strlen(" const") - 1;
        else if (!depth && *at == ' ')
            name.size = 0;
        else if (!depth)
            tp_buffer_char(&name, *at);
    }
    if (!name.size)
        tp_buffer_text(&name, signature);
    return tp_buffer_take(&name);
}
