// This process's segment files, and its disk cap.
#pragma once

#include "agent/core/base.h"

// The current segment has no file until its first frame.
bool tp_segment_is_empty(void);
uint32_t tp_segment_sequence(void);
// The runs of the segments that the cap has deleted.
uint64_t tp_segment_rotated_runs(void);
bool tp_segment_is_full(void);

// Appends the whole frame or nothing. On failure it has warned, and the caller must close the segment.
bool tp_segment_append(const uint8_t *frame, size_t size, uint64_t runs);
void tp_segment_close(void);

// Counts bytes that are no segment's against the cap, and deletes old segments to make room.
// Blobs may be shared with other processes and are never deleted, so they get at most half.
bool tp_disk_claim_for_blob(int folder, size_t size);
void tp_disk_return_from_blob(size_t size);
