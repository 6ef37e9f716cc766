#include "agent/sources/cupti/locate.h"

#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

// What the libraries in the process say about its CUDA.
struct clues {
    char cupti[PATH_MAX];
    char site_packages[PATH_MAX];
    char runtime_folder[PATH_MAX];
    int runtime_major;
};

static int read_clues(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct clues *clues = argument;
    const char *path = object->dlpi_name;
    const char *name = tp_base_name(path);
    // Triton ships a CUPTI of its own for Proton. PyTorch's is the one to share.
    if (tp_starts_with(name, "libcupti") && strstr(name, ".so") &&
        (!clues->cupti[0] || strstr(clues->cupti, "/triton/")))
        snprintf(clues->cupti, PATH_MAX, "%s", path);
    bool is_runtime = tp_starts_with(name, "libcudart.so.");
    if (is_runtime) {
        clues->runtime_major = (int)strtol(name + strlen("libcudart.so."), NULL, 10);
        snprintf(clues->runtime_folder, PATH_MAX, "%.*s", (int)(name - path), path);
    }
    const char *packages = strstr(path, "-packages/");
    if (packages && (is_runtime || !clues->site_packages[0]))
        snprintf(clues->site_packages, PATH_MAX, "%.*s-packages", (int)(packages - path), path);
    return 0;
}

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        tp_log(TP_LOG_DEBUG, "no CUPTI: %s", dlerror());
    return library;
}

static void *open_under(const char *root, const char *folder, int major)
{
    char path[PATH_MAX];
    if (!root || !*root ||
        snprintf(path, sizeof path, "%s/%slibcupti.so.%d", root, folder, major) >= PATH_MAX)
        return NULL;
    return open_library(path);
}

static void *open_wheel(const char *site_packages, int major)
{
    char folder[32];
    snprintf(folder, sizeof folder, "nvidia/cu%d/lib/", major);
    return open_under(site_packages, major == 12 ? "nvidia/cuda_cupti/lib/" : folder, major);
}

static void *open_wheel_of_environment(int major)
{
    const char *root = tp_getenv("VIRTUAL_ENV") ? tp_getenv("VIRTUAL_ENV") : tp_getenv("CONDA_PREFIX");
    char pattern[PATH_MAX];
    glob_t found;
    if (!root || snprintf(pattern, sizeof pattern, "%s/lib/python3*/site-packages", root) >= PATH_MAX)
        return NULL;
    void *library = glob(pattern, 0, NULL, &found) == 0 ? open_wheel(found.gl_pathv[0], major) : NULL;
    globfree(&found);
    return library;
}

// Wheels come before the loader's path: a PyTorch imported later gets the copy that we load, and needs its
// own.
static void *open_major(const struct clues *clues, int major)
{
    void *library = open_wheel(clues->site_packages, major);
    library = library ? library : open_wheel_of_environment(major);
    char name[32];
    snprintf(name, sizeof name, "libcupti.so.%d", major);
    library = library ? library : open_library(name);
    library = library ? library : open_under(clues->runtime_folder, "", major);

    const char *toolkits[] = {tp_getenv("CUDA_HOME"), tp_getenv("CUDA_PATH"), tp_getenv("CONDA_PREFIX"),
                              "/usr/local/cuda"};
    static const char *const folders[] = {"lib64/", "extras/CUPTI/lib64/", "lib/"};
    for (size_t i = 0; i < TP_COUNT(toolkits); i++)
        for (size_t j = 0; j < TP_COUNT(folders) && !library; j++)
            library = open_under(toolkits[i], folders[j], major);
    return library;
}

static void *open_chosen(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (library)
        return library;
    char reason[512];
    snprintf(reason, sizeof reason, "%s", dlerror());
    for (int major = 13; major >= 12 && !library; major--)
        library = open_under(path, "", major);
    if (!library)
        tp_error_once("not recording: TPAGENT_CUPTI names no CUPTI that loads (%s)", reason);
    return library;
}

void *tp_cupti_open(int driver_major)
{
    static struct clues clues;
    tp_walk_libraries(read_clues, &clues);
    void *library = clues.cupti[0] ? open_library(clues.cupti) : NULL;
    if (library)
        return library;
    if (tp_getenv("TPAGENT_CUPTI"))
        return open_chosen(tp_getenv("TPAGENT_CUPTI"));

    // CUPTI 13 needs a CUDA 13 driver. CUPTI 12 serves both.
    int newest = driver_major == 12 ? 12 : 13;
    int preferred = clues.runtime_major == 12 ? 12 : newest;
    library = open_major(&clues, preferred);
    if (!library && newest == 13)
        library = open_major(&clues, preferred == 13 ? 12 : 13);
    if (!library)
        tp_error_once(
            "not recording: CUPTI (libcupti.so.%d) was not found. Set TPAGENT_CUPTI to its path, or run: "
            "pip install nvidia-cuda-cupti%s",
            preferred, preferred == 12 ? "-cu12" : "");
    return library;
}
