#include "agent/sources/cupti/guest_imports.h"

#include "agent/core/arch.h"
#include "agent/sources/cupti/api.h"
#include "agent/sources/cupti/guest.h"
#include "agent/sources/cupti/guest_v2.h"

#define LOSS "this program's own profiler will see no kernels"

void *tp_guest_dlsym(void *library, const char *name);
void *tp_choose_for_guest(void *library, const char *name, const void *caller);

// RTLD_DEFAULT also searches the libraries that came with the caller's, and RTLD_NEXT those alone.
static bool caller_would_find(void *library, const char *name, const void *caller)
{
    if (library != RTLD_DEFAULT && library != RTLD_NEXT)
        return dlsym(library, name);
    Dl_info file;
    void *own = dladdr(caller, &file) ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    bool found = (own && dlsym(own, name)) || (library == RTLD_DEFAULT && dlsym(library, name));
    if (own)
        dlclose(own);
    return found;
}

// A second copy of CUPTI can never attach, even after ours has let go, so the guest gets ours whichever it
// opened. All else is left to dlsym, which tells by its return address where to search.
__attribute__((used)) void *tp_choose_for_guest(void *library, const char *name, const void *caller)
{
    return tp_starts_with(name, "cupti") && caller_would_find(library, name, caller) && tp_cupti_load()
               ? tp_guest_function(name)
               : NULL;
}

TP_DEFINE_DETOUR(tp_guest_dlsym, tp_choose_for_guest, dlsym);

static bool is_cupti(const char *file)
{
    return tp_starts_with(file, "libcupti");
}

static bool links_to_our_cupti(void *library)
{
    return tp_cupti_load() && dlsym(library, "cuptiSubscribe") == (void *)tp_cupti.cuptiSubscribe;
}

// Proton and JAX look CUPTI's functions up at run time.
static bool looks_up_cupti(const char *file)
{
    return tp_starts_with(file, "libproton") || tp_starts_with(file, "xla_cuda_plugin");
}

void tp_guest_redirect_libraries(void)
{
    static const struct tp_redirect lookups[] = {TP_REDIRECT("dlsym", tp_guest_dlsym), {0}};
    static const struct tp_import_rule rules[] = {
        {.needs_file = is_cupti,
         .accepts = links_to_our_cupti,
         .redirects = tp_guest_redirects,
         .loss = LOSS},
        {.needs_file = is_cupti,
         .accepts = links_to_our_cupti,
         .redirects = tp_guest_v2_redirects,
         .loss = LOSS},
        {.is_file = looks_up_cupti, .redirects = lookups, .loss = LOSS},
    };
    for (size_t i = 0; i < TP_COUNT(rules); i++)
        tp_redirect_imports(&rules[i]);
}
