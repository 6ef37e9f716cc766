// Reads memory that its owner may change or unmap at any moment. The kernel does the copying, so a bad
// address fails and cannot fault. A call costs about 2 us and each piece 1 us more, so callers batch.
#pragma once

#include "agent/core/base.h"

#include <sys/uio.h>

enum {
    TP_PAGE_BYTES = 4096,
    TP_SNAPSHOT_PAGES = 64,
};

// Copies the pieces end to end. Returns the number of bytes copied, which stops at the first bad piece.
size_t tp_memory_gather(void *out, size_t size, const struct iovec *pieces, size_t count);
bool tp_memory_read(void *out, const void *address, size_t size);
// NULL if it cannot be read.
const void *tp_memory_pointer_at(const void *base, ptrdiff_t offset);

struct tp_page_list {
    size_t count;
    uintptr_t addresses[TP_SNAPSHOT_PAGES];
};

// Copies of whole pages, so that following a linked list does not cost a system call for each link.
struct tp_snapshot {
    // An address of 0 marks a copy that failed.
    struct tp_page_list held;
    // The pages that reads have needed, in that order.
    struct tp_page_list used;
    bool is_used[TP_SNAPSHOT_PAGES];
    uint8_t pages[TP_SNAPSHOT_PAGES][TP_PAGE_BYTES];
};

// Starts afresh with the pages that reads are expected to need. Others are copied when they are read.
void tp_snapshot_take(struct tp_snapshot *snapshot, const struct tp_page_list *expected);
// Copies the first count used pages again.
void tp_snapshot_refresh(struct tp_snapshot *snapshot, size_t count);
bool tp_snapshot_read(struct tp_snapshot *snapshot, void *out, const void *address, size_t size);
