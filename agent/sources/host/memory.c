#include "agent/sources/host/memory.h"

#include <unistd.h>

static size_t copy(const struct iovec *to, size_t to_count, const struct iovec *from, size_t from_count)
{
    // The sampler's thread exists in one process only, and getpid is a system call.
    static _Thread_local pid_t process;
    process = process ? process : getpid();
    ssize_t copied = from_count ? process_vm_readv(process, to, to_count, from, from_count, 0) : 0;
    return copied > 0 ? (size_t)copied : 0;
}

size_t tp_memory_gather(void *out, size_t size, const struct iovec *pieces, size_t count)
{
    return copy(&(struct iovec){out, size}, 1, pieces, count);
}

bool tp_memory_read(void *out, const void *address, size_t size)
{
    return tp_memory_gather(out, size, &(struct iovec){(void *)address, size}, 1) == size;
}

const void *tp_memory_pointer_at(const void *base, ptrdiff_t offset)
{
    const void *value, *address = (const void *)((uintptr_t)base + (uintptr_t)offset);
    return base && tp_memory_read((void *)&value, address, sizeof value) ? value : NULL;
}

// Returns held.count for a page that is not held.
static size_t slot_of(const struct tp_snapshot *snapshot, uintptr_t page)
{
    size_t slot = 0;
    while (slot < snapshot->held.count && snapshot->held.addresses[slot] != page)
        slot++;
    return slot;
}

// Each of the pages must have a slot.
static void copy_pages(struct tp_snapshot *snapshot, const uintptr_t *pages, size_t count)
{
    struct iovec to[TP_SNAPSHOT_PAGES];
    struct iovec from[TP_SNAPSHOT_PAGES];
    for (size_t i = 0; i < count; i++) {
        to[i] = (struct iovec){snapshot->pages[slot_of(snapshot, pages[i])], TP_PAGE_BYTES};
        from[i] = (struct iovec){(void *)pages[i], TP_PAGE_BYTES};
    }
    for (size_t i = copy(to, count, from, count) / TP_PAGE_BYTES; i < count; i++)
        snapshot->held.addresses[slot_of(snapshot, pages[i])] = 0;
}

void tp_snapshot_take(struct tp_snapshot *snapshot, const struct tp_page_list *expected)
{
    snapshot->held = *expected;
    snapshot->used.count = 0;
    memset(snapshot->is_used, 0, sizeof snapshot->is_used);
    copy_pages(snapshot, expected->addresses, expected->count);
}

void tp_snapshot_refresh(struct tp_snapshot *snapshot, size_t count)
{
    size_t kept = 0;
    uintptr_t pages[TP_SNAPSHOT_PAGES];
    for (size_t i = 0; i < snapshot->used.count && kept < count; i++)
        if (slot_of(snapshot, snapshot->used.addresses[i]) < snapshot->held.count)
            pages[kept++] = snapshot->used.addresses[i];
    copy_pages(snapshot, pages, kept);
}

static void note_use(struct tp_snapshot *snapshot, size_t slot)
{
    uintptr_t page = snapshot->held.addresses[slot];
    if (snapshot->is_used[slot])
        return;
    snapshot->is_used[slot] = true;
    // A page whose refresh failed can come back in another slot.
    for (size_t i = 0; i < snapshot->used.count; i++)
        if (snapshot->used.addresses[i] == page)
            return;
    snapshot->used.addresses[snapshot->used.count++] = page;
}

static bool read_within_page(struct tp_snapshot *snapshot, void *out, uintptr_t address, size_t size)
{
    uintptr_t page = address - address % TP_PAGE_BYTES;
    if (!page)
        return false;
    size_t slot = slot_of(snapshot, page);
    if (slot == TP_SNAPSHOT_PAGES)
        return tp_memory_read(out, (const void *)address, size);
    if (slot == snapshot->held.count) {
        if (!tp_memory_read(snapshot->pages[slot], (const void *)page, TP_PAGE_BYTES))
            return false;
        snapshot->held.addresses[snapshot->held.count++] = page;
    }
    note_use(snapshot, slot);
    memcpy(out, snapshot->pages[slot] + (address - page), size);
    return true;
}

bool tp_snapshot_read(struct tp_snapshot *snapshot, void *out, const void *address, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        uintptr_t at = (uintptr_t)address + done;
        part = tp_min(size - done, TP_PAGE_BYTES - at % TP_PAGE_BYTES);
        if (!read_within_page(snapshot, (uint8_t *)out + done, at, part))
            return false;
    }
    return true;
}
