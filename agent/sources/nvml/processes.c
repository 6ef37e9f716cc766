#include "agent/sources/nvml/processes.h"

#include <sys/stat.h>
#include <unistd.h>

// The kernel's PROC_PID_INIT_INO.
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

enum {
    MAX_PROCESSES = 256,
    // Less than any compute context takes.
    UNOWNED_BYTES = 64 << 20,
};

// count if none has that id.
static size_t first_with(unsigned pid, const struct tp_nvml_process *processes, size_t count)
{
    size_t index = 0;
    while (index < count && processes[index].pid != pid)
        index++;
    return index;
}

// A guest kernel that forwards the driver's calls has a first namespace too, but not the driver's ids.
static bool is_on_the_host(const struct tp_nvml_process *processes, size_t count)
{
    struct stat status;
    return first_with((unsigned)getpid(), processes, count) < count &&
           stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE;
}

static bool own_all_used_memory(const struct tp_nvml *nvml, void *device,
                                const struct tp_nvml_process *processes, size_t count)
{
    struct tp_nvml_memory_v2 memory = {.version = TP_NVML_MEMORY_V2};
    if (TP_NVML(nvml, nvmlDeviceGetMemoryInfo_v2, device, &memory) != 0)
        return false;
    uint64_t owned = 0;
    for (size_t i = 0; i < count; i++) {
        if (processes[i].used_bytes > memory.total)
            return false;
        // The processes of a sandbox such as gVisor share one id, and each is given the memory of all.
        owned += first_with(processes[i].pid, processes, count) == i ? processes[i].used_bytes : 0;
    }
    return tp_max(owned, memory.used) - tp_min(owned, memory.used) < UNOWNED_BYTES;
}

// Newer drivers list only the processes of the caller's pid namespace, and older ones give the host's ids. So
// in a container this process is only known to be one of them, and only its memory betrays one that is left
// out.
int64_t tp_count_other_processes(const struct tp_nvml *nvml, void *device)
{
    // Room to spare, since early drivers of the 535 series write longer entries.
    struct tp_nvml_process processes[2 * MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (TP_NVML(nvml, nvmlDeviceGetComputeRunningProcesses_v3, device, &count, processes) != 0 || !count)
        return -1;
    bool is_whole = is_on_the_host(processes, count) || own_all_used_memory(nvml, device, processes, count);
    return is_whole ? (int64_t)count - 1 : -1;
}
