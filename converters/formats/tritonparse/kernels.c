// Tells which compilation a module or run belongs to.
#include "converters/formats/tritonparse/rank.h"
#include "converters/trace/blob.h"
#include "converters/trace/entry_json.h"
#include "proto/hash.h"

enum {
    // The parser replaces a launch's strings beyond 4,096 characters with their length.
    LONGEST_NAME = 4000,
};

static const char *text_member(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

static void add_missing(struct tp_json *json, const json_t *metadata, const char *key, const char *value)
{
    if (!text_member(metadata, key))
        tp_json_string(json, key, value);
}

// metadata_text is Triton's metadata file, or NULL. Its hash and name take precedence.
static struct tp_compilation *find_or_add(struct tp_rank_export *rank, const char *hash, const char *name,
                                          const char *metadata_text)
{
    json_t *metadata = metadata_text ? tp_parse_json_object(metadata_text) : NULL;
    struct tp_map_entry *entry = tp_map_put_text(
        &rank->compilations, text_member(metadata, "hash") ? text_member(metadata, "hash") : hash);
    if (!entry->value) {
        struct tp_compilation *compilation = entry->value = tp_alloc(1, sizeof *compilation);
        compilation->hash = entry->key;
        name = text_member(metadata, "name") ? text_member(metadata, "name") : name;
        compilation->name = strlen(name) > LONGEST_NAME
                                ? tp_sprintf("%.*s... [%.8s]", LONGEST_NAME, name, entry->key)
                                : tp_strdup(name);
        compilation->has_metadata = metadata != NULL;
        double num_ctas = json_number_value(json_object_get(metadata, "num_ctas"));
        compilation->num_ctas = num_ctas >= 1 && num_ctas <= UINT32_MAX ? (uint32_t)num_ctas : 1;

        struct tp_buffer members = {0};
        struct tp_json json = {.out = &members};
        if (metadata)
            tp_json_members(&json, metadata_text);
        add_missing(&json, metadata, "hash", hash);
        add_missing(&json, metadata, "name", compilation->name);
        add_missing(&json, metadata, "backend_name", "cuda");
        compilation->metadata_size = members.size;
        compilation->metadata = tp_buffer_take(&members);
    }
    json_decref(metadata);
    return entry->value;
}

// The same for a function in every process and run.
static void stable_hash(const char *symbol, const char *module_hash, char hash[TP_CONTENT_HASH_DIGITS + 1])
{
    char *identity = tp_sprintf("%s\n%s", symbol, module_hash);
    tp_content_hash(identity, strlen(identity), hash);
    free(identity);
}

struct tp_compilation *tp_module_compilation(struct tp_rank_export *rank, struct tp_module *module)
{
    if (!module->slot) {
        const Tpagent__TritonFacts *triton = module->facts->triton;
        char hash[TP_CONTENT_HASH_DIGITS + 1];
        stable_hash(triton->name, module->facts->hash, hash);
        module->slot =
            find_or_add(rank, *triton->hash ? triton->hash : hash, triton->name, triton->metadata_json);
    }
    return module->slot;
}

// A kernel that was compiled ahead of time may have Triton's metadata file beside its cubin.
static struct tp_compilation *compilation_with_files(struct tp_rank_export *rank,
                                                     const struct tp_execution *run)
{
    const Tpagent__Module *module = run->kernel->module->facts;
    const char *symbol = run->geometry->facts->name;
    char hash[TP_CONTENT_HASH_DIGITS + 1];
    stable_hash(symbol, module->hash, hash);
    const Tpagent__File *file = tp_module_file(module, ".json");
    char *text = file ? tp_blob_read(rank->process, file, NULL) : NULL;
    json_t *metadata = text ? tp_parse_json_object(text) : NULL;
    const char *name = text_member(metadata, "name");
    struct tp_compilation *compilation =
        find_or_add(rank, hash, run->geometry->name, name && strcmp(name, symbol) == 0 ? text : NULL);
    json_decref(metadata);
    free(text);
    return compilation;
}

struct tp_compilation *tp_run_compilation(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_kernel *kernel = run->kernel;
    if (tp_triton_facts(kernel) && *tp_triton_facts(kernel)->name)
        return tp_module_compilation(rank, kernel->module);
    if (kernel && kernel->module && kernel->module->facts->n_files) {
        if (!kernel->slot)
            kernel->slot = compilation_with_files(rank, run);
        return kernel->slot;
    }
    if (!run->geometry->slot) {
        char hash[TP_CONTENT_HASH_DIGITS + 1];
        stable_hash(run->geometry->facts->name, "", hash);
        run->geometry->slot = find_or_add(rank, hash, run->geometry->name, NULL);
    }
    return run->geometry->slot;
}

void tp_compilation_free(void *compilation)
{
    struct tp_compilation *owned = compilation;
    tp_stats_release(&owned->stats);
    tp_stats_release(&owned->trials);
    tp_sample_free(&owned->sample);
    free(owned->name);
    free(owned->metadata);
    free(owned);
}
