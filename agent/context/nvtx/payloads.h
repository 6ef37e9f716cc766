// The texts of events that come through NVTX's payload extension. Callable from any thread.
#pragma once

#include "agent/context/nvtx/range_list.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

// nvtxPayloadSchemaRegister. Remembers where the schema's payloads have their message.
uint64_t tp_payload_register(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *schema);

// The message of the first payload that has one, else the name of a payload's schema, else "".
const char *tp_payload_text(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count,
                            char buffer[TP_MAX_RANGE_TEXT_BYTES]);
