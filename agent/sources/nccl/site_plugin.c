#include "agent/sources/nccl/site_plugin.h"

#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define VARIABLE "NCCL_PROFILER_PLUGIN"
// Child processes inherit both.
#define KEPT_VARIABLE "TPAGENT_NCCL_PLUGIN"

enum {
    // NCCL cuts longer names.
    NAME_BYTES = 255,
};

static struct tp_site_plugin site;

static bool is_the_agent(const char *name)
{
    return strstr(name, "libtpagent.so");
}

void tp_nccl_take_plugin_place(void)
{
    Dl_info self;
    char path[PATH_MAX];
    const char *named = tp_getenv(VARIABLE);
    // A search for a plugin within the program would find the agent's symbols too.
    if (named && strcasecmp(named, "STATIC_PLUGIN") == 0)
        return;
    if (!dladdr(&site, &self) || !realpath(self.dli_fname, path) || strlen(path) >= NAME_BYTES) {
        tp_warn_once("the agent's path is too long for NCCL: collectives are not recorded");
        return;
    }
    if (named && strcmp(named, path) != 0 && !is_the_agent(named) && setenv(KEPT_VARIABLE, named, 1) != 0)
        return;
    setenv(VARIABLE, path, 1);
}

// NCCL's files of settings have lines of NAME=VALUE, and the first one counts.
static bool read_setting(const char *path, char name[NAME_BYTES])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[1024];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, VARIABLE "=%254[^\n]", name) == 1;
    fclose(file);
    return found;
}

// Leaves name empty if neither the variable nor a file names a plugin. home may be NULL.
static void find_name(const char *variable, const char *home, char name[NAME_BYTES])
{
    char path[PATH_MAX] = "";
    if (tp_getenv(variable)) {
        snprintf(name, NAME_BYTES, "%s", tp_getenv(variable));
        return;
    }
    if (tp_getenv("NCCL_CONF_FILE"))
        snprintf(path, sizeof path, "%s", tp_getenv("NCCL_CONF_FILE"));
    else if (home)
        snprintf(path, sizeof path, "%s/.nccl.conf", home);
    if (!read_setting(path, name))
        read_setting("/etc/nccl.conf", name);
}

bool tp_site_lists_plugins(void)
{
    char name[NAME_BYTES] = "";
    // Every process comes here as it starts, and getpwuid can wait on a directory server.
    find_name(VARIABLE, tp_getenv("HOME"), name);
    return strchr(name, ',');
}

struct loaded {
    char nccl_folder[PATH_MAX];
    char network_plugin[PATH_MAX];
};

static int note_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct loaded *loaded = argument;
    const char *path = object->dlpi_name;
    const char *nccl = strstr(path, "/libnccl.so");
    if (nccl)
        snprintf(loaded->nccl_folder, sizeof loaded->nccl_folder, "%.*s", (int)(nccl - path), path);
    if (strstr(path, "/libnccl-net"))
        snprintf(loaded->network_plugin, sizeof loaded->network_plugin, "%s", path);
    return 0;
}

// NCCL's own dlopen also looks beside it.
static void *open_library(const char *name, const struct loaded *loaded)
{
    char path[2 * PATH_MAX];
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library || strchr(name, '/') || !*loaded->nccl_folder)
        return library;
    snprintf(path, sizeof path, "%s/%s", loaded->nccl_folder, name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void search(void)
{
    char name[NAME_BYTES] = "";
    char strings[4096];
    struct passwd entry;
    struct passwd *user = NULL;
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &user);
    find_name(KEPT_VARIABLE, user ? user->pw_dir : NULL, name);
    site.forbids_any = strcasecmp(name, "none") == 0;
    if (site.forbids_any || is_the_agent(name))
        return;
    static struct loaded loaded;
    tp_walk_libraries(note_library, &loaded);
    void *library = open_library(*name ? name : "libnccl-profiler.so", &loaded);
    if (!library && *name && !strchr(name, '/')) {
        char file[2 * NAME_BYTES];
        snprintf(file, sizeof file, "libnccl-profiler-%s.so", name);
        library = open_library(file, &loaded);
    }
    if (!library && *name)
        tp_warn_once(VARIABLE "=%s names no library that can be loaded", name);
    site.is_named = library != NULL;
    if (!library && *loaded.network_plugin)
        library = dlopen(loaded.network_plugin, RTLD_NOW | RTLD_NOLOAD);
    site.library = library;
}

const struct tp_site_plugin *tp_site_plugin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, search);
    return &site;
}

const struct tp_nccl_plugin *tp_site_plugin_table(int version)
{
    char symbol[32];
    snprintf(symbol, sizeof symbol, "ncclProfiler_v%d", version);
    void *library = tp_site_plugin()->library;
    return library ? dlsym(library, symbol) : NULL;
}
