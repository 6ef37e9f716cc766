#include "agent/writer/flight/cpu.h"

#include "agent/core/files.h"
#include "agent/core/progress.h"
#include "agent/writer/batch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define READING_PERIOD (90 * TP_MILLISECOND)
#define LEAST_SHORTAGE (5 * (int64_t)TP_MILLISECOND)

enum {
    READINGS = 64,
    // Of those before a step, to tell the usual rate.
    EARLIER_READINGS = 10,
    MAX_FILE_BYTES = 64 << 10,
    UNKNOWN = -1,
};

enum counter {
    RUNNABLE,
    THROTTLED,
    STOPPED,
    COUNTERS,
};

struct reading {
    uint64_t time_ns;
    uint32_t thread;
    int64_t ns[COUNTERS];
};

static struct {
    // Empty without a quota.
    char group_statistics[PATH_MAX];
    struct tp_bytes text;
    struct reading readings[READINGS];
    size_t count;
} cpu;

static const char *read_text(const char *path)
{
    return tp_read_file(AT_FDCWD, path, 0, MAX_FILE_BYTES, &cpu.text) ? (const char *)cpu.text.data : "";
}

static int64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : UNKNOWN;
}

// The quota may be that of a group further out, such as a pod or a Slurm job. And a container sees its own
// group at the root, under whatever path.
static void find_quota(const char *mount, const char *group)
{
    char *path = cpu.group_statistics;
    size_t root = strlen(mount);
    snprintf(path, PATH_MAX - sizeof "/cpu.stat", "%s%.*s", mount, (int)strcspn(group, "\n"), group);
    for (char *end = path + strlen(path); end && end >= path + root;
         end = memrchr(path, '/', (size_t)(end - path))) {
        memcpy(end, "/cpu.stat", sizeof "/cpu.stat");
        if (number_after(read_text(path), "nr_periods ") > 0)
            return;
    }
    *path = '\0';
}

static void find_group(void)
{
    // A machine may have both versions of control groups, and the first then has the CPU.
    static const char *const hierarchies[][2] = {{":cpu,cpuacct:", "/sys/fs/cgroup/cpu"},
                                                 {":cpuacct,cpu:", "/sys/fs/cgroup/cpu"},
                                                 {":cpu:", "/sys/fs/cgroup/cpu"},
                                                 {"0::", "/sys/fs/cgroup"}};
    const char *groups = read_text("/proc/self/cgroup");
    for (size_t i = 0; i < TP_COUNT(hierarchies); i++) {
        const char *line = strstr(groups, hierarchies[i][0]);
        if (line) {
            find_quota(hierarchies[i][1], line + strlen(hierarchies[i][0]));
            return;
        }
    }
}

static int64_t read_throttled(void)
{
    if (!cpu.count)
        find_group();
    const char *text = *cpu.group_statistics ? read_text(cpu.group_statistics) : "";
    int64_t us = number_after(text, "throttled_usec ");
    return us >= 0 ? us * 1000 : number_after(text, "throttled_time ");
}

static int64_t read_runnable(uint32_t thread)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%" PRIu32 "/schedstat", thread);
    return number_after(read_text(path), " ");
}

static const struct reading *reading_of_age(size_t age)
{
    return &cpu.readings[(cpu.count - 1 - age) % READINGS];
}

bool tp_cpu_read(uint32_t thread, uint64_t now_ns)
{
    if (cpu.count && now_ns < reading_of_age(0)->time_ns + READING_PERIOD)
        return false;
    struct reading reading = {now_ns,
                              thread,
                              {read_runnable(thread), read_throttled(),
                               (int64_t)tp_load_relaxed(&tp_program_progress.sampler_delay_ns)}};
    cpu.readings[cpu.count++ % READINGS] = reading;
    return true;
}

static int64_t growth(const struct reading *from, const struct reading *to, enum counter counter)
{
    bool is_known = from->ns[counter] >= 0 && to->ns[counter] >= from->ns[counter] &&
                    (counter != RUNNABLE || from->thread == to->thread);
    return is_known ? to->ns[counter] - from->ns[counter] : UNKNOWN;
}

void tp_cpu_write_shortage(const struct tp_slow_stretch *stretch)
{
    size_t kept = tp_min(cpu.count, READINGS), age = 1;
    while (age + 1 < kept && reading_of_age(age)->time_ns > stretch->start_ns)
        age++;
    if (age >= kept)
        return;
    const struct reading *after = reading_of_age(0), *before = reading_of_age(age),
                         *earlier = reading_of_age(tp_min(age + EARLIER_READINGS, kept - 1));
    // The readings reach beyond the stretch. What the program lacks all the time is no cause of one slow
    // step.
    double usual_ns = (double)(after->time_ns - before->time_ns) -
                      (double)(stretch->end_ns - stretch->start_ns - stretch->usual_ns);
    int64_t excess_ns[COUNTERS];
    bool is_short = false;
    for (size_t i = 0; i < COUNTERS; i++) {
        int64_t ns = growth(before, after, i), earlier_ns = growth(earlier, before, i);
        double expected_ns = earlier_ns > 0 && usual_ns > 0 ? (double)earlier_ns * usual_ns /
                                                                  (double)(before->time_ns - earlier->time_ns)
                                                            : 0;
        excess_ns[i] = ns < 0 ? UNKNOWN : ns - (int64_t)tp_min((uint64_t)ns, (uint64_t)expected_ns);
        is_short |= excess_ns[i] >= LEAST_SHORTAGE;
    }
    Tpagent__CpuShortage shortage = TPAGENT__CPU_SHORTAGE__INIT;
    shortage.start_ns = stretch->start_ns;
    shortage.end_ns = stretch->end_ns;
    shortage.runnable_ns = excess_ns[RUNNABLE];
    shortage.throttled_ns = excess_ns[THROTTLED];
    shortage.stopped_ns = excess_ns[STOPPED];
    if (is_short)
        TP_BATCH_ADD(cpu_shortages, &shortage);
}
