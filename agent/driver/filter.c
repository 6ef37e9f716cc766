#include "agent/driver/filter.h"

#include "agent/core/bytes.h"
#include "agent/core/settings.h"
#include "proto/glob.h"
#include "proto/hash.h"

#include <libiberty/demangle.h>

enum {
    VERDICTS = 4096,
};

// Matching is slow, and every kernel run asks. Each holds a name's hash, with the verdict in its lowest bit.
static _Atomic uint64_t verdicts[VERDICTS];

static bool matches_a_glob(const char *name)
{
    for (size_t i = 0; i < tp_settings.kernel_globs.count; i++)
        if (tp_glob_match(tp_settings.kernel_globs.items[i], name))
            return true;
    return false;
}

static void append_piece(const char *piece, size_t size, void *buffer)
{
    tp_bytes_append(buffer, piece, size);
}

static bool demangled_name_matches(const char *name)
{
    struct tp_bytes demangled = {0};
    bool is_mangled = cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, &demangled);
    tp_bytes_append_text(&demangled, "");
    bool matches = is_mangled && !demangled.failed && matches_a_glob((const char *)demangled.data);
    tp_bytes_free(&demangled);
    return matches;
}

bool tp_kernel_is_kept(const char *name)
{
    if (!tp_settings.kernel_globs.count)
        return true;
    uint64_t hash = tp_mix(XXH3_64bits(name, strlen(name)), 0) >> 1;
    uint64_t verdict = tp_load_relaxed(&verdicts[hash % VERDICTS]);
    if (verdict >> 1 != hash) {
        verdict = hash << 1 | (matches_a_glob(name) || demangled_name_matches(name));
        tp_store_relaxed(&verdicts[hash % VERDICTS], verdict);
    }
    return verdict & 1;
}
