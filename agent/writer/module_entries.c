#include "agent/writer/module_entries.h"

#include "agent/core/channel/fields.h"
#include "agent/core/files.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/writer/batch.h"
#include "agent/writer/blobs.h"
#include "proto/format_limits.h"
#include "proto/frame.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

enum {
    MAX_FILES = 64,
    MAX_NOTES = 32,
    MAX_PARAMETERS = 4096,
    MAX_SIBLING_BYTES = 32 << 20,
};

struct file_list {
    Tpagent__File *pointers[MAX_FILES];
    Tpagent__File files[MAX_FILES];
    char blobs[MAX_FILES][TP_CONTENT_HASH_DIGITS + 1];
    size_t count;
};

// A Module message with everything that it points to, but for the strings in the fields.
struct description {
    Tpagent__Module module;
    Tpagent__TritonFacts triton;
    struct file_list files;
    struct file_list source_files;
    char *parameters[MAX_PARAMETERS];
    char *notes[MAX_NOTES];
    char sibling_paths[6][PATH_MAX];
};

static Tpagent__File *add_file(struct file_list *list, char *path)
{
    if (list->count == MAX_FILES)
        return NULL;
    Tpagent__File *file = &list->files[list->count];
    tpagent__file__init(file);
    file->path = path;
    file->name = *path ? (char *)tp_base_name(path) : "module.cubin";
    list->pointers[list->count++] = file;
    return file;
}

static void store_content(struct file_list *list, const void *content, size_t size)
{
    Tpagent__File *file = &list->files[list->count - 1];
    file->size = size;
    const char *failure = tp_blob_store(content, size, list->blobs[list->count - 1]);
    if (failure)
        file->note = (char *)failure;
    else
        file->blob = list->blobs[list->count - 1];
}

static void add_note(struct description *description, char *note)
{
    if (description->triton.n_notes < MAX_NOTES)
        description->notes[description->triton.n_notes++] = note;
}

static char **text_field(struct description *description, enum tp_field_tag tag)
{
    Tpagent__TritonFacts *triton = &description->triton;
    switch (tag) {
    case TP_FIELD_PATH:
        return &description->module.path;
    case TP_FIELD_HASH:
        description->module.triton = triton;
        return &triton->hash;
    case TP_FIELD_NAME:
        return &triton->name;
    case TP_FIELD_METADATA:
        return &triton->metadata_json;
    case TP_FIELD_SOURCE_FACTS:
        return &triton->source_facts_json;
    case TP_FIELD_PT_INFO:
        return &triton->pt_info_json;
    case TP_FIELD_SOURCE:
        return &triton->source;
    case TP_FIELD_PARAMETER:
        return triton->n_parameters < MAX_PARAMETERS ? &description->parameters[triton->n_parameters++]
                                                     : NULL;
    default:
        return NULL;
    }
}

static void read_fields(struct description *description, uint8_t *at, const uint8_t *end)
{
    struct file_list *list = NULL;
    Tpagent__File *file = NULL;
    for (struct tp_field field; tp_field_next(&at, end, &field);) {
        char **text = text_field(description, field.tag);
        if (text && field.size >= TP_MAX_STRING_BYTES) {
            *text = "";
            add_note(description, "a fact longer than 1 MB is left out");
        } else if (text) {
            *text = field.data;
        } else if (field.tag == TP_FIELD_SOURCE_LINE) {
            description->triton.source_line = (uint32_t)strtoul(field.data, NULL, 10);
        } else if (field.tag == TP_FIELD_NOTE) {
            add_note(description, field.data);
        } else if (field.tag == TP_FIELD_FILE || field.tag == TP_FIELD_SOURCE_FILE) {
            list = field.tag == TP_FIELD_FILE ? &description->files : &description->source_files;
            file = add_file(list, field.data);
        } else if (field.tag == TP_FIELD_CONTENT && file) {
            store_content(list, field.data, field.size);
        } else if (field.tag == TP_FIELD_FILE_NOTE && file) {
            file->note = field.data;
        }
    }
}

// Ahead-of-time Triton and AOTInductor leave the IR beside the cubin, under the same stem.
static void add_sibling_files(struct description *description)
{
    static const char *const kinds[] = {"source", "ttir", "ttgir", "llir", "ptx", "json"};
    _Static_assert(TP_COUNT(kinds) == TP_COUNT(description->sibling_paths), "a path for each kind");
    const char *cubin = description->module.path;
    struct tp_bytes content = {0};
    for (size_t i = 0; tp_ends_with(cubin, ".cubin") && i < TP_COUNT(kinds); i++) {
        char *path = description->sibling_paths[i];
        int stem = (int)(strlen(cubin) - strlen("cubin"));
        if (snprintf(path, PATH_MAX, "%.*s%s", stem, cubin, kinds[i]) < PATH_MAX &&
            tp_read_file(AT_FDCWD, path, 0, MAX_SIBLING_BYTES, &content) &&
            add_file(&description->files, path))
            store_content(&description->files, content.data, content.size);
    }
    tp_bytes_free(&content);
}

static Tpagent__Module *describe(struct tp_message *message, bool has_room)
{
    static struct description description;
    struct tp_module_message *header = (struct tp_module_message *)message->data;
    Tpagent__Module *module = &description.module;
    tpagent__module__init(module);
    tpagent__triton_facts__init(&description.triton);
    description.files.count = description.source_files.count = 0;
    module->hash = header->hash;
    module->size = header->size;
    module->library = header->library;
    module->lazy = header->lazy;
    module->load_ns = header->time_ns;
    read_fields(&description, (uint8_t *)(header + 1), message->data + message->size);
    if (!module->triton && !module->library && tp_collects(TP_COLLECT_IR))
        add_sibling_files(&description);
    module->files = description.files.pointers;
    module->n_files = description.files.count;
    description.triton.source_files = description.source_files.pointers;
    description.triton.n_source_files = description.source_files.count;
    description.triton.parameters = description.parameters;
    description.triton.notes = description.notes;
    if (!has_room && module->triton) {
        tp_warn_once(
            "too many Triton kernels are loaded: further ones are recorded without their metadata and "
            "source");
        tp_add_relaxed(&tp_lost.contexts, 1);
        module->n_files = description.triton.n_source_files = 0;
        description.triton.metadata_json = description.triton.source_facts_json = description.triton.source =
            "";
    }
    return module;
}

struct tp_definition *tp_module_entry_new(struct tp_message *message, bool has_room)
{
    size_t size;
    uint8_t *frame = tp_frame_encode(&describe(message, has_room)->base, 1, &size);
    struct tp_definition *module =
        frame ? tp_definition_new(TP_DEFINITION_MODULE, message->key, 2, frame, size) : NULL;
    tp_add_relaxed(&tp_lost.contexts, !frame);
    free(frame);
    return module;
}

void tp_module_entry_write(const struct tp_definition *definition)
{
    const uint8_t *frame = tp_payload(definition);
    struct tp_frame_header header;
    uint8_t *packed =
        tp_frame_header_read(frame, &header) == TP_FRAME_OK ? malloc(header.inflated_size + 1) : NULL;
    bool inflated = packed && tp_frame_inflate(&header, frame + TP_FRAME_HEADER_BYTES, packed) == TP_FRAME_OK;
    Tpagent__Module *module = inflated ? tpagent__module__unpack(NULL, header.inflated_size, packed) : NULL;
    free(packed);
    if (!module) {
        tp_batch_spoil();
        return;
    }
    module->id = definition->entry.id;
    module->python_stack = definition->links[0] ? definition->links[0]->entry.id : 0;
    module->native_stack = definition->links[1] ? definition->links[1]->entry.id : 0;
    TP_BATCH_DEFINE(modules, module);
    tpagent__module__free_unpacked(module, NULL);
}
