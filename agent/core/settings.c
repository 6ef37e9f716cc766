#include "agent/core/settings.h"

#include "agent/core/log.h"
#include "common/quantity.h"

#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t\r\n"

enum {
    // These two cost more, and are on only when named.
    ALL_COLLECTORS = ((1 << TP_COLLECTOR_COUNT) - 1) & ~(TP_COLLECT_LINES | TP_COLLECT_TENSORS),
    MIN_DISK_BYTES = 64 << 10,
    MAX_VALUE_BYTES = 64 << 10,
};

const char *const tp_collector_names[TP_COLLECTOR_COUNT] = {
    "python", "native", "args", "nvtx", "ir", "host", "ops", "nccl", "gpu", "lines", "tensors"};
struct tp_settings tp_settings;

const char *tp_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && value[strspn(value, BLANKS)] ? value : NULL;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]); length--)
        text[length - 1] = '\0';
    return text;
}

// The trimmed, non-empty items of a comma list. One allocation holds the pointers and the text.
static struct tp_list split(const char *text)
{
    size_t length = strnlen(text, MAX_VALUE_BYTES);
    size_t most = length / 2 + 1;
    struct tp_list list = {calloc(1, most * sizeof(char *) + length + 1), 0};
    if (!list.items) {
        tp_warn_once("out of memory: a TPAGENT_* setting is ignored");
        return list;
    }
    char *rest = memcpy(list.items + most, text, length);
    while (rest) {
        char *item = trim(strsep(&rest, ","));
        if (*item)
            list.items[list.count++] = item;
    }
    return list;
}

// The position of the word among words, ignoring case and surrounding blanks, or -1.
static int keyword(const char *text, const char *const *words, size_t count)
{
    text += strspn(text, BLANKS);
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(text, words[i], length) == 0 && !text[length + strspn(text + length, BLANKS)])
            return (int)i;
    }
    return -1;
}

#define KEYWORD(text, ...)                                                                                   \
    keyword(text, (const char *const[]){__VA_ARGS__}, TP_COUNT(((const char *const[]){__VA_ARGS__})))

static bool parse_collect(const char *text, struct tp_settings *settings)
{
    struct tp_list list = split(text);
    bool valid = true;
    bool first = true;
    for (size_t i = 0; i < list.count; i++) {
        bool removes = list.items[i][0] == '-';
        const char *name = list.items[i] + removes;
        int bit = keyword(name, tp_collector_names, TP_COLLECTOR_COUNT);
        enum {
            ALL,
            NONE,
            OFF
        } word = KEYWORD(name, "all", "none", "off");
        if (bit < 0 && word != ALL && (removes || (word != NONE && word != OFF))) {
            valid = false;
            continue;
        }
        unsigned named = bit >= 0 ? 1U << bit : word == ALL ? ALL_COLLECTORS : 0;
        if ((first && !removes) || word == NONE)
            settings->collectors = 0;
        settings->collectors = removes ? settings->collectors & ~named : settings->collectors | named;
        settings->refused_collectors |= word == NONE ? ~0U : removes ? named : 0;
        settings->off |= word == OFF;
        first = false;
    }
    free(list.items);
    return valid;
}

static bool parse_log(const char *text, struct tp_settings *settings)
{
    (void)settings;
    int level = KEYWORD(text, "error", "warn", "info", "debug", "warning");
    if (level >= 0)
        tp_log_set_level(level <= TP_LOG_DEBUG ? (enum tp_log_level)level : TP_LOG_WARN);
    return level >= 0;
}

static bool parse_kernels(const char *text, struct tp_settings *settings)
{
    free(settings->kernel_globs.items);
    settings->kernel_globs = split(text);
    return true;
}

static bool parse_step(const char *text, struct tp_settings *settings)
{
    settings->step_glob = strndup(text + strspn(text, BLANKS), MAX_VALUE_BYTES);
    if (settings->step_glob)
        trim(settings->step_glob);
    return settings->collectors & TP_COLLECT_NVTX;
}

static bool parse_budget(const char *text, struct tp_settings *settings)
{
    double share = 0;
    // A bare 0.5 is more likely a forgotten percent sign than a wish to be slowed by half.
    bool is_valid =
        tp_parse_number(text, &share) ? share <= 0.05 : tp_parse_percent(text, &share) && share <= 1;
    if (!is_valid || share <= 0)
        return false;
    settings->budget = share;
    return true;
}

static bool parse_every(const char *text, struct tp_settings *settings)
{
    double seconds = 0;
    if (!tp_parse_seconds(text, &seconds) || seconds < 0.01 || seconds > 30 * 86400)
        return false;
    if (settings->budget > 0)
        tp_log(TP_LOG_WARN, "TPAGENT_BUDGET is ignored, since TPAGENT_EVERY is set");
    settings->budget = 0;
    settings->every_ns = (uint64_t)(seconds * TP_SECOND);
    return true;
}

static bool parse_start(const char *text, struct tp_settings *settings)
{
    int word = KEYWORD(text, "now", "paused", "dormant");
    settings->start_paused = word == 1;
    settings->start_dormant = word == 2;
    return word >= 0;
}

static bool parse_hang_after(const char *text, struct tp_settings *settings)
{
    double seconds;
    if (!tp_parse_seconds(text, &seconds) || seconds < 1 || seconds > 1e9)
        return false;
    settings->hang_after_ns = (uint64_t)(seconds * TP_NS_PER_SECOND);
    return true;
}

static bool parse_size(const char *text, int64_t least, uint64_t *size)
{
    int64_t bytes;
    if (!tp_parse_bytes(text, &bytes) || bytes < least)
        return false;
    *size = (uint64_t)bytes;
    return true;
}

static bool parse_max_disk(const char *text, struct tp_settings *settings)
{
    return parse_size(text, MIN_DISK_BYTES, &settings->max_disk);
}

static bool parse_max_module_memory(const char *text, struct tp_settings *settings)
{
    return parse_size(text, 0, &settings->max_module_memory);
}

static bool parse_labels(const char *text, struct tp_settings *settings)
{
    struct tp_list list = split(text);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        char *value = list.items[i];
        char *key = trim(strsep(&value, "="));
        if (!value || !*key)
            continue;
        value = trim(value);
        memmove(key + strlen(key) + 1, value, strlen(value) + 1);
        list.items[kept++] = key;
    }
    settings->labels = (struct tp_list){list.items, kept};
    return kept == list.count;
}

static bool parse_umask(const char *text, struct tp_settings *settings)
{
    char *end;
    unsigned long mask = strtoul(text, &end, 8);
    if (end == text || KEYWORD(end, "") < 0 || mask > 077)
        return false;
    settings->umask = (mode_t)mask;
    return true;
}

static bool parse_switch(const char *text, bool *is_on)
{
    int word = KEYWORD(text, "0", "1", "false", "true", "off", "on", "no", "yes");
    *is_on = word % 2 == 1;
    return word >= 0;
}

static bool parse_verify(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->verify);
}

static bool parse_hardware_trace(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->hardware_trace);
}

static bool parse_tensor_statistics(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->tensors.keeps_statistics);
}

static bool parse_tensor_contents(const char *text, struct tp_settings *settings)
{
    return parse_switch(text, &settings->tensors.keeps_contents);
}

static bool parse_tensor_size(const char *text, struct tp_settings *settings)
{
    return parse_size(text, 0, &settings->tensors.max_bytes);
}

static bool parse_tensor_quota(const char *text, struct tp_settings *settings)
{
    return parse_size(text, 0, &settings->tensors.quota);
}

static bool parse_count(const char *text, uint64_t *count)
{
    double number;
    if (!tp_parse_number(text, &number) || number < 0 || number > UINT32_MAX || number != (uint32_t)number)
        return false;
    *count = (uint32_t)number;
    return true;
}

static bool parse_skipped_launches(const char *text, struct tp_settings *settings)
{
    return parse_count(text, &settings->tensors.skipped_launches);
}

static bool parse_kept_launches(const char *text, struct tp_settings *settings)
{
    bool is_valid = parse_count(text, &settings->tensors.launches);
    // For tritonparse, 0 is no limit.
    settings->tensors.launches = settings->tensors.launches ? settings->tensors.launches : UINT32_MAX;
    return is_valid;
}

static const struct tp_settings defaults = {
    .collectors = ALL_COLLECTORS,
    .hang_after_ns = 10 * TP_SECOND,
    .tensors = {.launches = 3, .max_bytes = 1 << 30, .quota = UINT64_MAX},
    .max_disk = UINT64_C(2) << 30,
    .max_module_memory = 32 << 20,
    .umask = 077,
};

// In reading order: the log level governs later warnings, and our own kernel list overrides tritonparse's.
static const struct {
    const char *name;
    bool (*parse)(const char *text, struct tp_settings *settings);
    const char *advice;
} variables[] = {
    {"TPAGENT_LOG", parse_log, "use error, warn, info or debug"},
    {"TPAGENT_COLLECT", parse_collect,
     "use a comma list of python, native, args, nvtx, ir, host, ops, nccl, gpu, lines, tensors and -NAME, or "
     "all, none or "
     "off. Other words are skipped"},
    {"TRITONPARSE_KERNEL_ALLOWLIST", parse_kernels, ""},
    {"TPAGENT_KERNELS", parse_kernels, ""},
    {"TPAGENT_STEP", parse_step, "it names NVTX ranges, so TPAGENT_COLLECT must include nvtx"},
    {"TPAGENT_BUDGET", parse_budget,
     "use a percentage above 0 such as 0.5%, or a fraction up to 0.05 such as 0.005. Every launch is "
     "recorded"},
    {"TPAGENT_HANG_AFTER", parse_hang_after, "use a time of at least 1s, such as 30s or 5m. It is 10s"},
    {"TPAGENT_EVERY", parse_every, "use a time from 10ms to 30d, such as 10m. It is ignored"},
    {"TPAGENT_START", parse_start, "use now, paused or dormant. Recording starts now"},
    {"TPAGENT_MAX_DISK", parse_max_disk, "use a size of at least 64K, such as 500M or 2G. The cap is 2G"},
    {"TPAGENT_MAX_MODULE_MEMORY", parse_max_module_memory, "use a size such as 500M or 2G. The cap is 32M"},
    {"TPAGENT_LABELS", parse_labels, "use key=value,key=value. Other items are skipped"},
    {"TPAGENT_UMASK", parse_umask, "use an octal mask from 000 to 077. Files stay private"},
    {"TPAGENT_HARDWARE_TRACE", parse_hardware_trace, "use 0 or 1"},
    {"TPAGENT_VERIFY", parse_verify, "use 0 or 1"},
    {"TRITONPARSE_MORE_TENSOR_INFORMATION", parse_tensor_statistics, "use 0 or 1"},
    {"TRITONPARSE_SAVE_TENSOR_BLOBS", parse_tensor_contents, "use 0 or 1"},
    {"TRITONPARSE_TENSOR_SIZE_LIMIT", parse_tensor_size, "use a size such as 500M or 2G. The limit is 1G"},
    {"TRITONPARSE_TENSOR_STORAGE_QUOTA", parse_tensor_quota,
     "use a size such as 500M or 2G. The quota is a quarter of TPAGENT_MAX_DISK"},
    {"TRITONPARSE_TENSOR_SAVE_SKIP_RUNS", parse_skipped_launches, "use a whole number. None is skipped"},
    {"TRITONPARSE_TENSOR_SAVE_MAX_RUNS", parse_kept_launches, "use a whole number. 3 launches are kept"},
};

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
    for (size_t i = 0; i < TP_COUNT(variables) && !settings->off; i++) {
        const char *text = tp_getenv(variables[i].name);
        if (text && !variables[i].parse(text, settings))
            tp_log(TP_LOG_WARN, "%s=%.200s is not valid: %s", variables[i].name, text, variables[i].advice);
    }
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
    struct tp_settings settings = defaults;
    const char *text = tp_getenv("TPAGENT_COLLECT");
    if (text)
        parse_collect(text, &settings);
    return !settings.off && (settings.collectors & TP_COLLECT_NVTX);
}
