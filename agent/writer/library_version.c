#include "agent/writer/library_version.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

static bool copy_three_numbers(const char *text, char version[TP_VERSION_BYTES])
{
    int length = 0;
    (void)sscanf(text, "%*9[0-9].%*9[0-9].%*9[0-9]%n", &length);
    if (length)
        snprintf(version, TP_VERSION_BYTES, "%.*s", length, text);
    return length > 0;
}

// A wheel's files have only the major number. Its folder is like nvidia_cudnn_cu13-9.19.0.56.dist-info.
static bool find_wheel(const char *packages, const char *name, const char *major,
                       char version[TP_VERSION_BYTES])
{
    DIR *folder = opendir(packages);
    if (!folder)
        return false;
    char prefix[32];
    int length = snprintf(prefix, sizeof prefix, "nvidia_%s", name);
    unsigned found = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *wheel = entry->d_name, *dash = strchr(wheel, '-');
        if (dash && tp_starts_with(wheel, prefix) && tp_ends_with(wheel, ".dist-info") &&
            (dash == wheel + length || tp_starts_with(wheel + length, "_cu")) &&
            tp_starts_with(dash + 1, major) && dash[1 + strlen(major)] == '.')
            found += copy_three_numbers(dash + 1, version);
    }
    closedir(folder);
    // Two wheels write to one file, and either may have been the last.
    return found == 1;
}

bool tp_library_version(const char *name, const char *path, char version[TP_VERSION_BYTES])
{
    char *real = realpath(path, NULL);
    const char *suffix = real ? strstr(tp_base_name(real), ".so.") : NULL;
    bool is_known = suffix && copy_three_numbers(suffix + strlen(".so."), version);
    char *wheels = NULL;
    for (char *at = real; suffix && (at = strstr(at, "/nvidia/")); at++)
        wheels = at;
    if (!is_known && wheels) {
        *wheels = '\0';
        is_known = find_wheel(real, name, suffix + strlen(".so."), version);
    }
    free(real);
    return is_known;
}
