#include "agent/core/settings.h"

#include "agent/core/log.h"
#include "common/function_name.h"
#include "common/label_list.h"
#include "common/quantity.h"
#include "common/variables.h"
#include "common/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// What stands in for a value that cannot be read. Whoever set one wanted less than the default.
#define CHEAP_BUDGET 0.005
#define CHEAP_EVERY_SECONDS 600
#define CHEAP_DISK_BYTES (64 << 20)

#define MIN_EVERY_SECONDS 0.01
#define MAX_EVERY_SECONDS (30 * 86400)

enum {
    MIN_DISK_BYTES = 64 << 10,
    MAX_VALUE_BYTES = 64 << 10,
};

struct tp_settings tp_settings;

const char *tp_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, TP_BLANKS)] ? value : NULL;
}

// Room for the items of a text of this length. One allocation holds the pointers, and then the text.
static char *make_list(struct tp_list *list, size_t length)
{
    size_t most = length / 2 + 1;
    *list = (struct tp_list){calloc(1, most * sizeof(char *) + length + 1), 0};
    if (!list->items)
        tp_warn_once("out of memory: a TPAGENT_* setting is ignored");
    return list->items ? (char *)(list->items + most) : NULL;
}

// The trimmed, non-empty items of a comma list.
static struct tp_list split(const char *text)
{
    size_t length = strnlen(text, MAX_VALUE_BYTES);
    struct tp_list list;
    char *rest = make_list(&list, length);
    if (rest)
        memcpy(rest, text, length);
    while (rest) {
        char *item = tp_trim(strsep(&rest, ","));
        if (*item)
            list.items[list.count++] = item;
    }
    return list;
}

#define KEYWORD(text, ...) tp_find_word(text, strlen(text), TP_WORDS(__VA_ARGS__))

// Each parser returns NULL, or the advice for a value that is not valid, which says what applies in its
// place.

static const char *parse_collect(const char *text, struct tp_settings *settings)
{
    struct tp_collection collection = tp_parse_collection(text);
    settings->off = collection.off;
    settings->collectors = collection.chosen;
    settings->refused_collectors = collection.refused;
    if (!collection.has_unknown_word)
        return NULL;
    if (collection.off)
        return "it is taken for off, so nothing is recorded";
    return "use a comma list of python, native, args, nvtx, ir, host, ops, nccl, gpu, lines, tensors and "
           "-NAME, "
           "or all, none or off. Only timings and the collectors that it names one by one are recorded";
}

static const char *parse_log(const char *text, struct tp_settings *settings)
{
    (void)settings;
    int level = KEYWORD(text, "error", "warn", "info", "debug", "warning");
    if (level < 0)
        return "use error, warn, info or debug. It is warn";
    tp_log_set_level(level <= TP_LOG_DEBUG ? (enum tp_log_level)level : TP_LOG_WARN);
    return NULL;
}

static const char *parse_kernels(const char *text, struct tp_settings *settings)
{
    free(settings->kernel_globs.items);
    settings->kernel_globs = split(text);
    return NULL;
}

static const char *parse_step(const char *text, struct tp_settings *settings)
{
    settings->step_glob = strndup(text + strspn(text, TP_BLANKS), MAX_VALUE_BYTES);
    if (settings->step_glob)
        tp_trim(settings->step_glob);
    settings->step_is_function = settings->step_glob && tp_names_a_function(settings->step_glob);
    return settings->step_is_function || settings->collectors & TP_COLLECT_NVTX
               ? NULL
               : "it names NVTX ranges, so TPAGENT_COLLECT must include nvtx";
}

static const char *parse_budget(const char *text, struct tp_settings *settings)
{
    double share = 0;
    // A bare 0.5 is more likely a forgotten percent sign than a wish to be slowed by half.
    bool is_valid =
        tp_parse_number(text, &share) ? share <= 0.05 : tp_parse_percent(text, &share) && share <= 1;
    is_valid &= share > 0;
    settings->budget = is_valid ? share : CHEAP_BUDGET;
    return is_valid
               ? NULL
               : "use a percentage above 0 such as 2%, or a fraction up to 0.05 such as 0.02. The budget "
                 "is 0.5%";
}

static const char *parse_every(const char *text, struct tp_settings *settings)
{
    double seconds = 0;
    const char *advice = NULL;
    if (!tp_parse_seconds(text, &seconds) || seconds < MIN_EVERY_SECONDS) {
        seconds = CHEAP_EVERY_SECONDS;
        advice = "use " TP_DURATION_FORMS ", of at least 10ms. A few steps are recorded every 10m";
    } else if (seconds > MAX_EVERY_SECONDS) {
        seconds = MAX_EVERY_SECONDS;
        advice = "use a time of at most 30d. A few steps are recorded every 30d";
    }
    if (settings->budget > 0)
        tp_log(TP_LOG_WARN, "TPAGENT_BUDGET is ignored, since TPAGENT_EVERY is set");
    settings->budget = 0;
    settings->every_ns = (uint64_t)(seconds * TP_SECOND);
    return advice;
}

static const char *parse_start(const char *text, struct tp_settings *settings)
{
    int word = KEYWORD(text, "now", "paused", "dormant");
    // Only a paused agent sees cudaProfilerStart, so a slip of that word must not make it dormant.
    settings->start_paused = word == 1 || (word < 0 && tp_is_slip(text, tp_distance_between(text, "paused")));
    settings->start_dormant = word != 0 && !settings->start_paused;
    if (word >= 0)
        return NULL;
    return settings->start_paused ? "use now, paused or dormant. The agent starts paused"
                                  : "use now, paused or dormant. The agent starts dormant";
}

static const char *parse_hang_after(const char *text, struct tp_settings *settings)
{
    double seconds;
    if (!tp_parse_seconds(text, &seconds) || seconds < 1 || seconds > 1e9)
        return "use " TP_DURATION_FORMS ", of at least 1s. It is 10s";
    settings->hang_after_ns = (uint64_t)(seconds * TP_NS_PER_SECOND);
    return NULL;
}

static bool parse_size(const char *text, uint64_t otherwise, uint64_t *size)
{
    int64_t bytes;
    bool is_valid = tp_parse_bytes(text, &bytes);
    *size = is_valid ? (uint64_t)bytes : otherwise;
    return is_valid;
}

static const char *parse_max_disk(const char *text, struct tp_settings *settings)
{
    // To some, 0 is no limit.
    if (!parse_size(text, 0, &settings->max_disk) || !settings->max_disk) {
        settings->max_disk = CHEAP_DISK_BYTES;
        return "use a size of at least 64K, such as 500M or 2G. The cap is 64M";
    }
    if (settings->max_disk >= MIN_DISK_BYTES)
        return NULL;
    settings->max_disk = MIN_DISK_BYTES;
    return "use a size of at least 64K, such as 500M or 2G. The cap is 64K";
}

static const char *parse_max_module_memory(const char *text, struct tp_settings *settings)
{
    return parse_size(text, settings->max_module_memory, &settings->max_module_memory)
               ? NULL
               : "use a size such as 500M or 2G. The cap is 32M";
}

static const char *parse_umask(const char *text, struct tp_settings *settings)
{
    char *end;
    unsigned long mask = strtoul(text, &end, 8);
    if (end == text || KEYWORD(end, "") < 0 || mask > 077)
        return "use an octal mask from 000 to 077. Files stay private";
    settings->umask = (mode_t)mask;
    return NULL;
}

static const char *parse_switch(const char *text, bool *is_on)
{
    int word = KEYWORD(text, "0", "1", "false", "true", "off", "on", "no", "yes");
    *is_on = word % 2 == 1;
    return word >= 0 ? NULL : "use 0 or 1. It is 0";
}

static const char *parse_verify(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->verify);
}

static const char *parse_hardware_trace(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->hardware_trace);
}

static const char *parse_tensor_statistics(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->tensors.keeps_statistics);
}

static const char *parse_tensor_contents(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->tensors.keeps_contents);
}

static const char *parse_tensor_size(const char *text, struct tp_settings *settings)
{
    return parse_size(text, 0, &settings->tensors.max_bytes)
               ? NULL
               : "use a size such as 500M or 2G. No tensor's data is kept";
}

static const char *parse_tensor_quota(const char *text, struct tp_settings *settings)
{
    return parse_size(text, 0, &settings->tensors.quota)
               ? NULL
               : "use a size such as 500M or 2G. No tensor's contents are kept";
}

static bool parse_count(const char *text, uint64_t *count)
{
    int64_t number;
    if (!tp_parse_count(text, &number) || number > UINT32_MAX)
        return false;
    *count = (uint64_t)number;
    return true;
}

static const char *parse_skipped_launches(const char *text, struct tp_settings *settings)
{
    return parse_count(text, &settings->tensors.skipped_launches) ? NULL
                                                                  : "use a whole number. None is skipped";
}

static const char *parse_kept_launches(const char *text, struct tp_settings *settings)
{
    uint64_t count = 1;
    bool is_valid = parse_count(text, &count);
    // For tritonparse, 0 is no limit.
    settings->tensors.launches = count ? count : UINT32_MAX;
    return is_valid ? NULL : "use a whole number. One launch of each kernel keeps its data";
}

static const struct tp_settings defaults = {
    .hang_after_ns = 10 * TP_SECOND,
    .tensors = {.launches = 3, .max_bytes = 1 << 30, .quota = UINT64_MAX},
    .max_disk = UINT64_C(2) << 30,
    .max_module_memory = 32 << 20,
    .umask = 077,
};

struct variable {
    const char *name;
    const char *(*parse)(const char *text, struct tp_settings *settings);
};

// In reading order: the log level governs later warnings, and our own kernel list overrides tritonparse's.
static const struct variable variables[] = {
    {"TPAGENT_LOG", parse_log},
    {"TPAGENT_COLLECT", parse_collect},
    {"TRITONPARSE_KERNEL_ALLOWLIST", parse_kernels},
    {"TPAGENT_KERNELS", parse_kernels},
    {"TPAGENT_STEP", parse_step},
    {"TPAGENT_HANG_AFTER", parse_hang_after},
    {"TPAGENT_START", parse_start},
    {"TPAGENT_MAX_DISK", parse_max_disk},
    {"TPAGENT_MAX_MODULE_MEMORY", parse_max_module_memory},
    {"TPAGENT_UMASK", parse_umask},
    {"TPAGENT_HARDWARE_TRACE", parse_hardware_trace},
    {"TPAGENT_VERIFY", parse_verify},
    {"TRITONPARSE_MORE_TENSOR_INFORMATION", parse_tensor_statistics},
    {"TRITONPARSE_SAVE_TENSOR_BLOBS", parse_tensor_contents},
    {"TRITONPARSE_TENSOR_SIZE_LIMIT", parse_tensor_size},
    {"TRITONPARSE_TENSOR_STORAGE_QUOTA", parse_tensor_quota},
    {"TRITONPARSE_TENSOR_SAVE_SKIP_RUNS", parse_skipped_launches},
    {"TRITONPARSE_TENSOR_SAVE_MAX_RUNS", parse_kept_launches},
};

static void read_variable(struct variable variable, struct tp_settings *settings)
{
    const char *text = tp_getenv(variable.name);
    const char *advice = text ? variable.parse(text, settings) : NULL;
    if (advice)
        tp_log(TP_LOG_WARN, "%s=%.200s is not valid: %s", variable.name, text, advice);
}

// Slurm's task prolog sets the same variables as users do, and lists them as <NAME=VALUE>.
static bool is_set_by_user(const char *name)
{
    const char *value = tp_getenv(name), *by_prolog = tp_getenv("TPAGENT_SLURM_SET");
    if (!value || !by_prolog)
        return value;
    char entry[256];
    snprintf(entry, sizeof entry, "<%s=%s>", name, value);
    return !strstr(by_prolog, entry);
}

static void read_mode(struct tp_settings *settings)
{
    struct variable budget = {"TPAGENT_BUDGET", parse_budget}, every = {"TPAGENT_EVERY", parse_every};
    if (is_set_by_user(budget.name) || is_set_by_user(every.name)) {
        if (is_set_by_user(budget.name))
            read_variable(budget, settings);
        if (is_set_by_user(every.name))
            read_variable(every, settings);
        return;
    }
    if (!tp_getenv(budget.name) && !tp_getenv(every.name)) {
        budget.name = "TPAGENT_DEFAULT_BUDGET";
        every.name = "TPAGENT_DEFAULT_EVERY";
    }
    // A site's windows would open unasked, in a job whose user says when to record. A budget waits with it.
    bool waits = settings->start_paused || settings->start_dormant;
    read_variable(tp_getenv(every.name) && !waits ? every : budget, settings);
    if (tp_getenv(every.name) && waits)
        tp_log(TP_LOG_WARN,
               "the site's %s is ignored, since TPAGENT_START is set; for windows as well, submit the "
               "job with a TPAGENT_EVERY of your own",
               every.name);
}

static void add_labels(const char *name, char *text, struct tp_list *labels)
{
    for (struct tp_label label; tp_next_label(&text, &label);) {
        if (label.fault)
            tp_log(TP_LOG_WARN, "%s is not valid at '%.100s%s%.100s': %s. It is %s", name, label.key,
                   label.value ? "=" : "", label.value ? label.value : "", label.fault,
                   label.value ? "kept as text" : "skipped");
        if (!label.value)
            continue;
        memmove(label.key + strlen(label.key) + 1, label.value, strlen(label.value) + 1);
        labels->items[labels->count++] = label.key;
    }
}

// The user's follow the site's, since readers keep the last label of each key.
static void read_labels(struct tp_list *labels)
{
    static const char *const names[] = {"TPAGENT_DEFAULT_LABELS", "TPAGENT_LABELS"};
    const char *texts[TP_COUNT(names)];
    size_t size = 0;
    for (size_t i = 0; i < TP_COUNT(names); i++) {
        texts[i] = tp_getenv(names[i]);
        size += texts[i] ? strnlen(texts[i], MAX_VALUE_BYTES) + 1 : 0;
    }
    char *room = size ? make_list(labels, size) : NULL;
    for (size_t i = 0; room && i < TP_COUNT(names); i++) {
        if (!texts[i])
            continue;
        size_t length = strnlen(texts[i], MAX_VALUE_BYTES);
        add_labels(names[i], memcpy(room, texts[i], length), labels);
        room += length + 1;
    }
}

static void warn_of_unknown_variables(void)
{
    struct tp_complaint complaint;
    for (char **entry = environ; entry && *entry; entry++)
        if (tp_is_unknown_variable(*entry, &complaint))
            tp_log(TP_LOG_WARN, "%s", complaint.text);
}

static void apply_implications(struct tp_settings *settings)
{
    if (settings->tensors.keeps_statistics || settings->tensors.keeps_contents)
        settings->collectors |= TP_COLLECT_TENSORS & ~settings->refused_collectors;
    // There is no start-up to record, and CUPTI cannot be detached before it has recorded.
    settings->start_dormant |= settings->every_ns && settings->start_paused;
    // A tensor's data is part of its argument.
    if (settings->collectors & TP_COLLECT_TENSORS)
        settings->collectors |= TP_COLLECT_ARGS;
    // A sample has no line unless its module was announced.
    if (settings->collectors & TP_COLLECT_LINES && !tp_getenv("TPAGENT_MAX_MODULE_MEMORY"))
        settings->max_module_memory = UINT64_MAX;
}

void tp_settings_read(struct tp_settings *settings)
{
    *settings = defaults;
    settings->collectors = tp_parse_collection(NULL).chosen;
    for (size_t i = 0; i < TP_COUNT(variables) && !settings->off; i++)
        read_variable(variables[i], settings);
    if (settings->off)
        return;
    read_mode(settings);
    read_labels(&settings->labels);
    warn_of_unknown_variables();
    apply_implications(settings);
}

void tp_settings_free(struct tp_settings *settings)
{
    free(settings->kernel_globs.items);
    free(settings->labels.items);
    free(settings->step_glob);
}

bool tp_settings_want_nvtx(void)
{
    struct tp_collection collection = tp_parse_collection(getenv("TPAGENT_COLLECT"));
    return !collection.off && (collection.chosen & TP_COLLECT_NVTX);
}
