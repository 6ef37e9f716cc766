#include "converters/kernel/code.h"

#include <inttypes.h>

#include "converters/kernel/cubin.h"
#include "converters/trace/blob.h"
#include "converters/util/text.h"

enum {
    // Shown around a line that the code refers to, outside the kernel's own function.
    CONTEXT_LINES = 2,
};

struct reading {
    struct tp_names *names;
    const struct tp_held_build *build;
    const char *source_folder;
    struct tp_kernel_code code;
    // From an origin to its struct tp_stall_counts.
    struct tp_map stalls_by_origin;
};

static struct tp_stall_counts *stalls_at(struct reading *reading, struct tp_origin origin)
{
    origin.spot = 0;
    struct tp_map_entry *entry = tp_map_put(&reading->stalls_by_origin, &origin, sizeof origin);
    return entry->value = entry->value ? entry->value : tp_alloc(1, sizeof(struct tp_stall_counts));
}

static char *read_module_file(const struct tp_held_build *build, const char *suffix, size_t *size)
{
    const Tpagent__File *file = build && build->module ? tp_module_file(build->module, suffix) : NULL;
    return file ? tp_blob_read(build->process, file, size) : NULL;
}

static void list_ir(struct reading *reading, const char *cubin, size_t cubin_size)
{
    size_t size;
    char *ttgir = read_module_file(reading->build, ".ttgir", &size);
    char *ptx = read_module_file(reading->build, ".ptx", &size);
    if (!ptx && cubin) {
        char *copy = tp_memdup(cubin, cubin_size);
        ptx = tp_cubin_ptx(copy, cubin_size);
        free(copy);
    }
    if (ttgir)
        reading->code.listings[TP_LANGUAGE_TTGIR] = tp_list_ttgir(reading->names, ttgir);
    if (ptx)
        reading->code.listings[TP_LANGUAGE_PTX] = tp_list_ptx(reading->names, ptx, reading->code.symbol);
    free(ptx);
    free(ttgir);
}

static void place_samples(struct reading *reading, const struct tp_sampled_code *sampled,
                          const struct tp_address_table *of_source, const struct tp_address_table *of_ptx)
{
    struct tp_kernel_code *code = &reading->code;
    // No table leads to TTGIR. Of the operations that one expression became, the last yields its value and
    // stands for it.
    struct tp_map operations = {0};
    for (size_t i = 0; i < code->listings[TP_LANGUAGE_TTGIR].lines.count; i++) {
        struct tp_listed_line *line = &code->listings[TP_LANGUAGE_TTGIR].lines.items[i];
        if (strspn(line->text, " }") < strlen(line->text))
            tp_map_put(&operations, &line->origin, sizeof line->origin)->value = line;
    }
    for (size_t i = 0; i < sampled->instructions.entries.count; i++) {
        const struct tp_map_entry *entry = &sampled->instructions.entries.items[i];
        const struct tp_instruction_samples *instruction = (const void *)entry->key;
        uint64_t samples = (uintptr_t)entry->value;
        struct tp_origin origin = tp_origin_at(of_source, instruction->offset);
        struct tp_listed_line *ptx = tp_line_numbered(&code->listings[TP_LANGUAGE_PTX],
                                                      tp_origin_at(of_ptx, instruction->offset).line);
        tp_count_stalls(&code->stalls, instruction->reason, samples);
        if (ptx)
            tp_count_stalls(&ptx->stalls, instruction->reason, samples);
        // The cubin has no callers for Triton's inlined helpers, but the PTX has.
        origin = ptx && origin.file ? tp_inlined_origin(origin, ptx->origin) : origin;
        if (!origin.file)
            continue;
        // Nor has it columns.
        origin =
            ptx && ptx->origin.file == origin.file && ptx->origin.line == origin.line ? ptx->origin : origin;
        tp_count_stalls(stalls_at(reading, origin), instruction->reason, samples);
        code->placed_samples += samples;
        struct tp_listed_line *operation = tp_map_get(&operations, &origin, sizeof origin);
        if (operation)
            tp_count_stalls(&operation->stalls, instruction->reason, samples);
    }
    tp_map_release(&operations);
}

static void read_cubin(struct reading *reading, const struct tp_sampled_code *sampled)
{
    size_t size = 0;
    char *cubin = sampled && sampled->cubin.size ? tp_blob_read(sampled->process, &sampled->cubin, &size)
                  : sampled                      ? NULL
                                                 : read_module_file(reading->build, ".cubin", &size);
    list_ir(reading, cubin, size);
    const char *symbol = reading->code.symbol;
    struct tp_address_table of_source = {0}, of_ptx = {0};
    if (cubin) {
        of_source = tp_read_address_table(reading->names, cubin, size, symbol, TP_LINES_OF_SOURCE);
        of_ptx = tp_read_address_table(reading->names, cubin, size, symbol, TP_LINES_OF_PTX);
    }
    // Embedded PTX has lost its own line directives.
    for (size_t i = 0; i < of_ptx.rows.count; i++) {
        const struct tp_address_row *row = &of_ptx.rows.items[i];
        struct tp_listed_line *line =
            tp_line_numbered(&reading->code.listings[TP_LANGUAGE_PTX], row->origin.line);
        if (line && !line->origin.file)
            line->origin = tp_origin_at(&of_source, row->offset);
    }
    if (sampled)
        place_samples(reading, sampled, &of_source, &of_ptx);
    free(of_ptx.rows.items);
    free(of_source.rows.items);
    free(cubin);
}

// Tries ever shorter ends of the recorded path. A trace may be anyone's, so none may lead out of the folder.
static char *read_from_folder(const char *folder, const char *path)
{
    char *text = NULL;
    for (const char *end = path; !text && end; end = strchr(end + 1, '/')) {
        char *candidate = tp_sprintf("%s/%s", folder, end);
        text = strstr(end, "..") ? NULL : tp_read_text(candidate);
        free(candidate);
    }
    return text;
}

static struct tp_listing list_file(const struct reading *reading, const char *path)
{
    const struct tp_held_build *build = reading->build;
    const Tpagent__TritonFacts *triton = build && build->module ? build->module->triton : NULL;
    char *text = NULL;
    size_t size;
    for (size_t i = 0; triton && !text && i < triton->n_source_files; i++)
        if (strcmp(triton->source_files[i]->path, path) == 0)
            text = tp_blob_read(build->process, triton->source_files[i], &size);
    if (!text && reading->source_folder && path[0])
        text = read_from_folder(reading->source_folder, path);
    struct tp_listing listing = {0};
    tp_list_source(&listing, reading->names, path, 1, text ? text : "");
    free(text);
    return listing;
}

static int by_place(const void *left, const void *right)
{
    const struct tp_origin *a = left, *b = right;
    return a->file != b->file ? strcmp(a->file, b->file) : TP_COMPARE(a->line, b->line);
}

// Appends the lines that the IR or a sample refers to, where the kernel's own function does not have them.
static void list_other_source(struct reading *reading)
{
    struct tp_listing *source = &reading->code.listings[TP_LANGUAGE_SOURCE];
    for (enum tp_language language = TP_LANGUAGE_TTGIR; language <= TP_LANGUAGE_PTX; language++)
        for (size_t i = 0; i < reading->code.listings[language].lines.count; i++)
            stalls_at(reading, reading->code.listings[language].lines.items[i].origin);
    TP_ARRAY(struct tp_origin) wanted = {0};
    for (size_t i = 0; i < reading->stalls_by_origin.entries.count; i++) {
        const struct tp_origin *key = (const void *)reading->stalls_by_origin.entries.items[i].key;
        if (key->file && key->line)
            TP_PUSH(wanted, *key);
    }
    TP_SORT(wanted, by_place);

    const struct tp_origin own = source->lines.count ? source->lines.items[0].origin : (struct tp_origin){0};
    size_t own_count = source->lines.count;
    struct tp_listing file = {0};
    for (uint64_t i = 0, next = 0; i < wanted.count; i++) {
        struct tp_origin origin = wanted.items[i];
        if (!i || origin.file != wanted.items[i - 1].file) {
            tp_listing_release(&file);
            file = list_file(reading, origin.file);
            next = 1;
        }
        if (origin.file == own.file && origin.line - own.line < own_count)
            continue;
        uint64_t around = origin.line <= file.lines.count ? CONTEXT_LINES : 0;
        uint64_t last = around ? TP_MIN(origin.line + around, file.lines.count) : origin.line;
        for (next = TP_MAX(next + around, (uint64_t)origin.line) - around; next <= last; next++)
            if (origin.file != own.file || next - own.line >= own_count)
                TP_PUSH(source->lines, (struct tp_listed_line){
                                           (uint32_t)next, around ? file.lines.items[next - 1].text : NULL,
                                           .origin = {origin.file, .line = (uint32_t)next}});
    }
    tp_listing_release(&file);
    free(wanted.items);
}

static void list_source(struct reading *reading)
{
    const Tpagent__Module *module = reading->build ? reading->build->module : NULL;
    const Tpagent__TritonFacts *triton = module ? module->triton : NULL;
    struct tp_listing *source = &reading->code.listings[TP_LANGUAGE_SOURCE];
    if (triton)
        tp_list_source(source, reading->names, triton->n_source_files ? triton->source_files[0]->path : "",
                       triton->source_line, triton->source);
    list_other_source(reading);
    for (size_t i = 0; i < source->lines.count; i++) {
        struct tp_stall_counts *stalls = stalls_at(reading, source->lines.items[i].origin);
        source->lines.items[i].stalls = *stalls;
        *stalls = (struct tp_stall_counts){0};
    }
}

static void free_stalls(void *stalls)
{
    free(((struct tp_stall_counts *)stalls)->reasons.items);
    free(stalls);
}

struct tp_kernel_code tp_read_kernel_code(const struct tp_holdings *holdings, const char *name,
                                          const char *hash, const char *source_folder)
{
    struct reading reading = {holdings->names, tp_held_build_of(holdings, name, hash),
                              .source_folder = source_folder};
    const struct tp_sampled_code *sampled = tp_sampled_code_of(holdings, name, reading.build);
    reading.code.symbol = reading.build ? reading.build->symbol : sampled ? sampled->symbol : NULL;
    if (reading.code.symbol) {
        read_cubin(&reading, sampled);
        list_source(&reading);
    }
    tp_map_free(&reading.stalls_by_origin, free_stalls);
    return reading.code;
}

void tp_kernel_code_release(struct tp_kernel_code *code)
{
    for (size_t language = 0; language < TP_LANGUAGES; language++)
        tp_listing_release(&code->listings[language]);
    free(code->stalls.reasons.items);
}

char *tp_samples_remark(const struct tp_holdings *holdings, const struct tp_kernel_code *code)
{
    uint64_t samples = code->stalls.samples;
    if (!code->symbol)
        return tp_strdup("A summary has no source, IR or line samples. A trace would add them.");
    if (!samples && holdings->refusal)
        return tp_sprintf("The agent warned: %s", holdings->refusal);
    if (!samples)
        return tp_strdup(holdings->wanted_lines
                             ? "No samples: it did not run, or ran too briefly, while lines were sampled."
                             : "To find its slow lines, record with TPAGENT_COLLECT=all,lines.");
    if (samples < TP_ENOUGH_SAMPLES)
        return tp_sprintf("Too few samples to trust: %" PRIu64 ". Let it run for longer.", samples);
    return code->placed_samples ? NULL
                                : tp_strdup("Its code has no line information. Compile it with -lineinfo.");
}
