#include "common/variables.h"

#include "common/count.h"
#include "common/glob.h"
#include "common/words.h"

#include <stdio.h>

#define PREFIX "TPAGENT_"

// Those that users set, without the prefix.
static const char *const settings[] = {
    "DIR", "COLLECT", "KERNELS", "STEP", "EVERY", "BUDGET", "START", "HANG_AFTER", "HARDWARE_TRACE",
    "MAX_DISK", "MAX_MODULE_MEMORY", "LABELS", "RUN", "JOB", "UMASK", "CUPTI", "LOG", "VERIFY",
    // Those that sites set.
    "DEFAULT_BUDGET", "DEFAULT_EVERY", "DEFAULT_LABELS", "SLURM_CONF", "SLURM_LOCAL", "SLURM_SHARED",
    "SLURM_BUDGET", "SLURM_EVERY", "SLURM_KEEP_MINUTES", "SLURM_EPILOG_SECONDS", "SLURM_RUN_SECONDS", NULL};

// Globs of those that are never suggested.
static const char *const others[] = {
    // The agent, the Slurm prolog and the Kubernetes component set these for themselves.
    "NCCL_PLUGIN", "SLURM_SET", "POD", "NAMESPACE",
    // Kubernetes sets these in every pod, where a Service's name begins with "tpagent".
    "*SERVICE_HOST", "*SERVICE_PORT*", "PORT", "*_PORT", "*PORT_[0-9]*",
    // The build scripts and the tests read these.
    "BUILD_DIR", "CACHE", "CUDA_ROOT", "DIST_DIR", "TEST_*"};

static bool is_known(const char *name)
{
    for (const char *const *setting = settings; *setting; setting++)
        if (strcmp(name, *setting) == 0)
            return true;
    return tp_any_glob_matches(others, TP_COUNT(others), name);
}

bool tp_is_unknown_variable(const char *entry, struct tp_complaint *complaint)
{
    if (!tp_is_word(entry, strlen(PREFIX), PREFIX))
        return false;
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(entry, "="), entry);
    const char *own_part = name + strlen(PREFIX);
    if (strncmp(name, PREFIX, strlen(PREFIX)) == 0 && is_known(own_part))
        return false;
    snprintf(complaint->text, sizeof complaint->text,
             "%s is not a variable of tpagent, and is ignored; the nearest is " PREFIX "%s", name,
             tp_nearest_word(own_part, settings));
    return true;
}
