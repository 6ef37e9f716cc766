#include "converters/commands/recording/recording.h"

#include "common/collectors.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

const char *tp_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? tp_text("%s", value) : NULL;
}

void tp_set_variable(const char *name, const char *value)
{
    if (value && setenv(name, value, 1) != 0)
        tp_out_of_memory();
}

const char *tp_find_own_agent(void)
{
    TP_FREED char *command = realpath("/proc/self/exe", NULL);
    const char *folder = command ? dirname(command) : NULL;
    char *agent = NULL;
    for (const char *const *place = TP_WORDS(".", "../lib", "../lib64"); folder && !agent && *place; place++)
        agent = realpath(tp_text("%s/%s/" TP_AGENT_FILE, folder, *place), NULL);
    return tp_temporary(agent);
}

static const char *unless_blank(const char *value, const char *otherwise)
{
    return value && value[strspn(value, TP_BLANKS)] ? value : otherwise;
}

const char *tp_trace_pattern(const char *given)
{
    const char *pattern =
        unless_blank(getenv("TPAGENT_DIR"), unless_blank(getenv("TRITON_TRACE"), "tpagent-trace"));
    pattern = given ? given : pattern;
    if (*pattern == '/')
        return tp_text("%s", pattern);
    const char *home = unless_blank(getenv("HOME"), NULL);
    bool is_at_home = home && tp_starts_with(pattern, "~/");
    TP_FREED char *base = is_at_home ? tp_strdup(home) : getcwd(NULL, 0);
    if (!base) {
        tp_error("cannot record to %s: %s", pattern, strerror(errno));
        return NULL;
    }
    struct tp_buffer absolute = {0};
    for (const char *at = base; *at; at++)
        tp_buffer_add(&absolute, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    tp_buffer_printf(&absolute, "%s%s", tp_ends_with(base, "/") ? "" : "/", pattern + (is_at_home ? 2 : 0));
    return tp_buffer_temporary(&absolute);
}

const char *tp_fixed_folder(const char *pattern)
{
    struct tp_buffer fixed = {0};
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] && strchr("hjru", at[1])) {
            fixed.size = (size_t)(tp_base_name(tp_buffer_string(&fixed)) - fixed.data);
            break;
        }
        tp_buffer_char(&fixed, *at);
        at += at[0] == '%' && at[1] == '%';
    }
    return tp_buffer_temporary(&fixed);
}

int tp_check_writable(const char *folder)
{
    TP_FREED char *path = tp_strdup(folder);
    const char *existing = path;
    struct stat status;
    while (stat(existing, &status) != 0 && errno == ENOENT && existing == path && strcmp(path, "/") != 0)
        existing = dirname(path);
    // Not access(), which tells root that it may write anywhere.
    TP_FREED char *probe = tp_sprintf("%s/.tpagent-XXXXXX", existing);
    TP_CLOSED int fd = mkstemp(probe);
    if (fd < 0)
        return errno;
    unlink(probe);
    return write(fd, "", 1) == 1 ? 0 : errno;
}

bool tp_collection_is_off(void)
{
    return tp_parse_collection(getenv("TPAGENT_COLLECT")).off;
}
