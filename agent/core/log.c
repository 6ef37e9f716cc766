#include "agent/core/log.h"

#include "common/utf8.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define PREFIX "tpagent: "

enum {
    LINE_BYTES = 1024,
    MAX_KEPT = 48,
};

static struct {
    enum tp_log_level threshold;
    atomic_uint kept_count;
    struct {
        atomic_bool ready;
        char text[LINE_BYTES];
    } kept[MAX_KEPT];
} logger = {.threshold = TP_LOG_WARN};

void tp_log_set_level(enum tp_log_level level)
{
    logger.threshold = level;
}

// Standard error may be a closed pipe or a file at its size limit; neither signal may reach the program.
static void write_without_signals(const char *line, size_t size)
{
    sigset_t fatal;
    sigset_t before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    if (write(STDERR_FILENO, line, size) < 0 && (errno == EPIPE || errno == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// In place, since the caller may be a thread with a small stack.
static void mask_controls(char *text, size_t length)
{
    for (size_t at = 0; at < length;) {
        uint32_t character;
        size_t size = tp_utf8_decode(text + at, length - at, &character);
        if (size && !tp_is_control(character))
            at += size;
        else
            text[at++] = '?';
    }
}

void tp_log(enum tp_log_level level, const char *format, ...)
{
    int saved_errno = errno;
    char line[LINE_BYTES] = PREFIX;
    char *text = line + strlen(PREFIX);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof line - strlen(PREFIX), format, arguments);
    va_end(arguments);
    size_t length = strlen(text);
    mask_controls(text, length);

    unsigned index = level <= TP_LOG_WARN ? atomic_fetch_add(&logger.kept_count, 1) : MAX_KEPT;
    if (index < MAX_KEPT) {
        memcpy(logger.kept[index].text, text, length + 1);
        // Pairs with tp_log_kept.
        tp_store_release(&logger.kept[index].ready, true);
    }
    if (level <= logger.threshold) {
        text[length] = '\n';
        write_without_signals(line, strlen(PREFIX) + length + 1);
    }
    errno = saved_errno;
}

const char *tp_log_kept(unsigned index)
{
    return index < MAX_KEPT && tp_load_acquire(&logger.kept[index].ready) ? logger.kept[index].text : NULL;
}
