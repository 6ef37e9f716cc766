#include "common/kernel_names.h"

#include "common/glob.h"
#include "common/short_names.h"
#include "common/text.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

enum {
    // The demangler takes about 100 bytes of stack for each byte of a symbol. Its own limit of 1,024 bytes is
    // too low for CUTLASS.
    LONGEST_SYMBOL = 16 << 10,
    STACK_BYTES = 8 << 20,
    // Back-references let a short symbol expand exponentially.
    LONGEST_SIGNATURE = 256 << 10,
};

struct demangling {
    const char *symbol;
    char *signature;
    size_t length;
    jmp_buf give_up;
};

static void add_piece(const char *piece, size_t size, void *context)
{
    struct demangling *demangling = context;
    size_t length = demangling->length + size;
    char *longer = length <= LONGEST_SIGNATURE ? realloc(demangling->signature, length + 1) : NULL;
    // The callback interface allocates nothing, so leaving it leaks nothing.
    if (!longer)
        longjmp(demangling->give_up, 1);
    *(char *)mempcpy(longer + demangling->length, piece, size) = '\0';
    demangling->signature = longer;
    demangling->length = length;
}

void tp_drop_abi_tags(char *signature)
{
    char *to = signature;
    for (const char *from = signature; *from;) {
        const char *tag_end = tp_starts_with(from, "[abi:") ? strchr(from, ']') : NULL;
        if (tag_end)
            from = tag_end + 1;
        else
            *to++ = *from++;
    }
    *to = '\0';
}

// Returns the signature, or NULL.
static void *demangle(void *context)
{
    struct demangling *demangling = context;
    if (!setjmp(demangling->give_up))
        if (cplus_demangle_v3_callback(demangling->symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                       add_piece, demangling)) {
            tp_drop_abi_tags(demangling->signature);
            return demangling->signature;
        }
    free(demangling->signature);
    return NULL;
}

char *tp_symbol_signature(const char *symbol, enum tp_caller_stack stack)
{
    struct demangling demangling = {.symbol = symbol};
    if (!tp_starts_with(symbol, "_Z") || strlen(symbol) > LONGEST_SYMBOL)
        return NULL;
    if (stack == TP_STACK_OF_8_MB)
        return demangle(&demangling);
    // The program's signal handlers must not run on a thread that it does not know.
    sigset_t all_signals;
    sigfillset(&all_signals);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setsigmask_np(&attributes, &all_signals);
    pthread_t thread;
    void *signature = NULL;
    if (pthread_create(&thread, &attributes, demangle, &demangling) == 0)
        pthread_join(thread, &signature);
    pthread_attr_destroy(&attributes);
    return signature;
}

void tp_write_function_name(const char *signature, char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    const char *end = strrchr(signature, ')');
    if (!end || (end[1] && end[1] != ' '))
        end = signature;
    size_t length = 0;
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
            length = 0;
        else if (!depth)
            name[length++] = *at;
    }
    name[length] = '\0';
    if (!length)
        memcpy(name, signature, strlen(signature) + 1);
}

bool tp_kernel_matches(const char *const *globs, size_t count, const char *symbol, const char *signature)
{
    signature = signature ? signature : symbol;
    if (tp_any_glob_matches(globs, count, symbol) || tp_any_glob_matches(globs, count, signature))
        return true;
    char *name = strdup(signature);
    // Without memory, keeping a kernel too many loses nothing.
    if (!name)
        return true;
    tp_write_function_name(signature, name);
    const char *colon = strrchr(name, ':');
    bool matches =
        tp_any_glob_matches(globs, count, name) || (colon && tp_any_glob_matches(globs, count, colon + 1));
    for (size_t i = 0; i < count && !matches; i++)
        matches = tp_short_name_matches(globs[i], signature, name);
    free(name);
    return matches;
}
