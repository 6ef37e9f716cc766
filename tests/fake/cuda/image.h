// Reads the images that fake.h describes. Like the driver, it trusts what they say of their own size.
#pragma once

#include "tests/fake/cuda/driver.h"

struct image {
    char *cubin;
    size_t size;
};

#pragma GCC visibility push(hidden)

// Both copy the cubin, which the caller frees.
CUresult image_from_memory(struct image *image, const void *code);
CUresult image_from_file(struct image *image, const char *path);

// Fills in the name, which lives for ever, and the parameters.
CUresult image_find_kernel(const struct image *image, const char *name, CUfunction function);

#pragma GCC visibility pop
