// Tells which compilation a module or run belongs to.
#include "converters/formats/tritonparse/rank.h"
#include "proto/hash.h"

enum {
    // The parser replaces a launch's strings beyond 4,096 characters with their length.
    LONGEST_NAME = 4000,
};

// otherwise, unless the member is a text that is not empty.
static const char *text_member(const json_t *object, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : otherwise;
}

static void add_missing(struct tp_json *json, const json_t *metadata, const char *key, const char *value)
{
    if (!text_member(metadata, key, NULL))
        tp_json_string(json, key, value);
}

// metadata_text is Triton's metadata file, or "". Its hash and name take precedence.
static struct tp_compilation *find_or_add(struct tp_rank_export *rank, const char *hash, const char *name,
                                          const char *metadata_text)
{
    json_auto_t *metadata = tp_parse_json_object(metadata_text);
    hash = text_member(metadata, "hash", hash);
    name = text_member(metadata, "name", name);
    struct tp_compilation *compilation =
        tp_map_value(&rank->compilations, hash, strlen(hash), sizeof *compilation);
    if (compilation->name)
        return compilation;
    compilation->name = strlen(name) > LONGEST_NAME ? tp_sprintf("%.*s... [%.8s]", LONGEST_NAME, name, hash)
                                                    : tp_strdup(name);
    compilation->has_metadata = metadata != NULL;
    double num_ctas = json_number_value(json_object_get(metadata, "num_ctas"));
    compilation->num_ctas = num_ctas >= 1 && num_ctas <= UINT32_MAX ? (uint32_t)num_ctas : 1;

    struct tp_json json = {.out = &compilation->metadata};
    if (metadata)
        tp_json_members(&json, metadata_text);
    add_missing(&json, metadata, "hash", hash);
    add_missing(&json, metadata, "name", compilation->name);
    add_missing(&json, metadata, "backend_name", "cuda");
    return compilation;
}

// The same for a function in every process and run. The caller frees it.
static char *stable_hash(const char *symbol, const char *module_hash)
{
    TP_FREED char *identity = tp_sprintf("%s\n%s", symbol, module_hash);
    char *hash = tp_alloc(TP_CONTENT_HASH_DIGITS + 1, 1);
    tp_content_hash(identity, strlen(identity), hash);
    return hash;
}

struct tp_compilation *tp_module_compilation(struct tp_rank_export *rank, struct tp_module *module)
{
    if (!module->slot) {
        const Tpagent__TritonFacts *triton = module->facts->triton;
        TP_FREED char *hash = stable_hash(triton->name, module->facts->hash);
        module->slot =
            find_or_add(rank, *triton->hash ? triton->hash : hash, triton->name, triton->metadata_json);
    }
    return module->slot;
}

// A kernel that was compiled ahead of time may have Triton's metadata file beside its cubin. module is NULL
// unless it has files.
static struct tp_compilation *other_compilation(struct tp_rank_export *rank,
                                                const struct tp_geometry *geometry,
                                                const Tpagent__Module *module)
{
    const char *symbol = geometry->facts->name;
    TP_FREED char *hash = stable_hash(symbol, module ? module->hash : "");
    const Tpagent__File *file = module ? tp_module_file(module, ".json") : NULL;
    TP_FREED char *text = file ? tp_blob_read(rank->process, file, NULL) : NULL;
    json_auto_t *metadata = text ? tp_parse_json_object(text) : NULL;
    const char *name = text_member(metadata, "name", NULL);
    return find_or_add(rank, hash, geometry->name, name && strcmp(name, symbol) == 0 ? text : "");
}

struct tp_compilation *tp_run_compilation(struct tp_rank_export *rank, const struct tp_execution *run)
{
    struct tp_kernel *kernel = run->kernel;
    if (tp_triton_facts(kernel) && *tp_triton_facts(kernel)->name)
        return tp_module_compilation(rank, kernel->module);
    bool has_files = kernel && kernel->module && kernel->module->facts->n_files;
    void **slot = has_files ? &kernel->slot : &run->geometry->slot;
    if (!*slot)
        *slot = other_compilation(rank, run->geometry, has_files ? kernel->module->facts : NULL);
    return *slot;
}
