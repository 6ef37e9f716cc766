#include "agent/context/nvtx/payloads.h"

#include "agent/context/nvtx/lock.h"
#include "agent/core/hash_table.h"
#include "agent/core/mode.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_SCHEMAS = 4096,
    MAX_NAME_BYTES = 128,
    // The bits of an entry's flags that say what it means for its event.
    MEANING_FLAGS = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP,
};

struct schema {
    bool has_message;
    // The payload holds a pointer to the message, and not its characters.
    bool is_pointer;
    size_t offset;
    size_t longest;
    char name[MAX_NAME_BYTES];
};

// Under the NVTX lock. A schema never changes, and is never freed.
static struct {
    struct tp_hash_table by_id;
    uint64_t unnumbered;
} schemas;

static void find_message(struct schema *schema, const nvtxPayloadSchemaEntry_t *entries, size_t count)
{
    size_t index = 0;
    while (index < count && entries[index].type &&
           (entries[index].flags & MEANING_FLAGS) != NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE)
        index++;
    // Without an offset, a later entry lies wherever the types and data before it put it.
    if (index == count || (index > 0 && !entries[index].offset))
        return;
    const nvtxPayloadSchemaEntry_t *entry = &entries[index];
    bool is_string =
        entry->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING || entry->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
    uint64_t array = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_TYPE(entry->flags);
    bool is_terminated = array == NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED;
    bool is_elsewhere =
        entry->flags & (NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE);
    // A registered string's handle is its text.
    schema->is_pointer = !is_string || (entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER);
    schema->offset = entry->offset;
    schema->longest = is_string && entry->arrayOrUnionDetail ? entry->arrayOrUnionDetail : SIZE_MAX;
    if (is_string)
        schema->has_message = !is_elsewhere && array <= NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED &&
                              (schema->is_pointer || is_terminated || entry->arrayOrUnionDetail);
    else
        schema->has_message = entry->type == NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE &&
                              entry->flags == NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE;
}

uint64_t tp_payload_register(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *schema)
{
    if (!schema || tp_mode_of(tp_mode_word()) == TP_MODE_OFF)
        return 0;
    int saved_errno = errno;
    uint64_t fields = schema->fieldMask;
    struct schema *kept = calloc(1, sizeof *kept);
    if (kept && (fields & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME) && schema->name)
        snprintf(kept->name, sizeof kept->name, "%s", schema->name);
    // Without a count, a zeroed entry ends the list.
    if (kept && (fields & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES) && schema->entries)
        find_message(kept, schema->entries,
                     (fields & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES) && schema->numEntries
                         ? schema->numEntries
                         : SIZE_MAX);
    tp_nvtx_lock();
    uint64_t id = (fields & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) && schema->schemaId
                      ? schema->schemaId
                      : NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START + schemas.unnumbered++;
    uint64_t key = tp_mix((uintptr_t)domain, id);
    if (!kept || schemas.by_id.count == MAX_SCHEMAS || tp_hash_table_get(&schemas.by_id, key) ||
        !tp_hash_table_put(&schemas.by_id, key, kept))
        free(kept);
    tp_nvtx_unlock();
    errno = saved_errno;
    return id;
}

// NULL if the payload has none.
static const char *message_of(const struct schema *schema, const nvtxPayloadData_t *payload, char *buffer)
{
    if (!schema->has_message || !payload->payload || schema->offset >= payload->size)
        return NULL;
    const char *text = (const char *)payload->payload + schema->offset;
    size_t room = payload->size - schema->offset;
    if (schema->is_pointer) {
        if (room < sizeof text)
            return NULL;
        memcpy((void *)&text, text, sizeof text);
        room = SIZE_MAX;
    }
    if (!text)
        return NULL;
    *(char *)mempcpy(buffer, text,
                     strnlen(text, tp_min(tp_min(room, schema->longest), TP_MAX_RANGE_TEXT_BYTES - 1))) =
        '\0';
    return buffer;
}

const char *tp_payload_text(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count,
                            char buffer[TP_MAX_RANGE_TEXT_BYTES])
{
    const char *name = "";
    for (size_t i = 0; payloads && i < count; i++) {
        tp_nvtx_lock();
        const struct schema *schema =
            tp_hash_table_get(&schemas.by_id, tp_mix((uintptr_t)domain, payloads[i].schemaId));
        tp_nvtx_unlock();
        const char *message = schema ? message_of(schema, &payloads[i], buffer) : NULL;
        if (message)
            return message;
        name = schema && !*name ? schema->name : name;
    }
    return name;
}
