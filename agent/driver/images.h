// Device code as programs pass it to the driver: a cubin, a fat binary or PTX. Callable from any thread.
#pragma once

#include "agent/core/bytes.h"

enum {
    // The largest that is read or stored.
    TP_MAX_IMAGE_BYTES = 16 << 20,
};

struct tp_image {
    // NULL where reading the content would cost too much.
    const void *data;
    size_t size;
};

// code must be an image that the driver has accepted, since the call gives no size.
struct tp_image tp_image_in_memory(const void *code);
// The image's data lives in storage.
struct tp_image tp_image_in_file(const char *path, struct tp_bytes *storage);

// True of Triton's cubins, and false of the large ones in cuBLAS and its kin.
bool tp_cubin_embeds_ptx(const void *cubin, size_t size);
