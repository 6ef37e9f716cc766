#include "converters/util/progress.h"

#include "common/clock.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    // NULL while there is nothing to show.
    const char *label;
    uint64_t total;
    uint64_t done;
    int64_t next_ns;
    bool visible;
} progress;

void tp_progress_begin(const char *label, uint64_t total)
{
    progress.label = total && isatty(STDERR_FILENO) ? label : NULL;
    progress.total = total;
    progress.done = 0;
    progress.next_ns = tp_monotonic_ns() + 500 * TP_NS_PER_MS;
}

void tp_progress_advance(uint64_t amount)
{
    if (!progress.label)
        return;
    pthread_mutex_lock(&lock);
    progress.done += amount;
    int64_t now = tp_monotonic_ns();
    if (now >= progress.next_ns) {
        progress.next_ns = now + 100 * TP_NS_PER_MS;
        progress.visible = true;
        fprintf(stderr, "\r%s %3.0f%%", progress.label,
                100.0 * (double)progress.done / (double)progress.total);
    }
    pthread_mutex_unlock(&lock);
}

void tp_progress_erase(void)
{
    pthread_mutex_lock(&lock);
    if (progress.visible)
        fputs("\r\033[K", stderr);
    progress.visible = false;
    pthread_mutex_unlock(&lock);
}

void tp_progress_end(void)
{
    tp_progress_erase();
    progress.label = NULL;
}
