// A library with its own copy of NVTX. It is built twice.
#pragma once

#include <stdint.h>

struct nvtx_text {
    const char *text;
    // Empty for the default domain.
    const char *domain;
    // "ascii", "wide", "attributes" or "registered". Through the payload extension: "payload",
    // "payload-registered", "payload-embedded", or "payload-plain" without a message.
    const char *form;
};

// Push and pop return what NVTX does: the range's depth.
int nvtx_push(const struct nvtx_text *text);
int nvtx_pop(const struct nvtx_text *text);
void nvtx_mark(const struct nvtx_text *text);
uint64_t nvtx_start(const struct nvtx_text *text);
void nvtx_stop(const struct nvtx_text *text, uint64_t range);
