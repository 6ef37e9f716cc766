// The format's limits. The agent stays below them, and a reader refuses what exceeds them.
#pragma once

enum {
    TP_MAX_FRAME_BYTES = 16 << 20,
    TP_MAX_INFLATED_BYTES = 32 << 20,
    TP_MAX_STRING_BYTES = 1 << 20,
    TP_MAX_BLOB_BYTES = 64 << 20,
    // Of each of TensorData.blobs but the last.
    TP_TENSOR_PIECE_BYTES = 8 << 20,
    // Rows of one table in one frame.
    TP_MAX_ROWS = 1 << 20,
    TP_MAX_STACK_DEPTH = 1024,
    TP_MAX_RANGE_DEPTH = 256,
    TP_MAX_SCOPE_DEPTH = 1024,
    // Entries of one kind in a segment, and the encoded size of all its entries.
    TP_MAX_DICTIONARY_ENTRIES = 1 << 20,
    TP_MAX_DICTIONARY_BYTES = 64 << 20,
    TP_MAX_OPEN_LAUNCHES = 1 << 20,
};
