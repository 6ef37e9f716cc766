// A sample names an instruction. The cubin's line tables lead from there to a line of PTX and to one of
// source, and the expression on that line leads to an operation of the TTGIR. So the IR is listed first, then
// the samples are placed, and the source comes last: the kernel's own, and whatever else those two refer to.
#include "converters/kernel/code.h"

#include "converters/knowledge/triton.h"
#include "converters/trace/blob.h"

enum {
    // Shown around a line that the code refers to, outside the kernel's own function.
    CONTEXT_LINES = 2,
    // With fewer, a line's share is uncertain by more than ten points.
    ENOUGH_SAMPLES = 100,
};

struct reading {
    const struct tp_kernel_input *input;
    struct tp_names *names;
    struct tp_kernel_build build;
    const Tpagent__TritonFacts *triton;
    struct tp_kernel_code code;
    // From each line of source that is referred to, to its struct tp_stalls.
    struct tp_map source_lines;
    uint64_t placed_samples;
};

static void count_stalls(struct tp_stalls *stalls, struct tp_stall_count more)
{
    stalls->samples += more.samples;
    size_t at = 0;
    while (at < stalls->reasons.count && stalls->reasons.items[at].reason != more.reason)
        at++;
    if (at == stalls->reasons.count)
        TP_PUSH(stalls->reasons, (struct tp_stall_count){more.reason, 0});
    stalls->reasons.items[at].samples += more.samples;
    TP_SORT_BY(count, stalls->reasons, -(long double)count->samples);
}

static struct tp_stalls *stalls_at(struct reading *reading, struct tp_origin origin)
{
    origin.expression = 0;
    return tp_map_value(&reading->source_lines, &origin, sizeof origin, sizeof(struct tp_stalls));
}

// NULL if that line is not listed.
static struct tp_listed_line *ptx_line(const struct reading *reading, uint32_t number)
{
    const tp_listing *ptx = &reading->code.listings[TP_LANGUAGE_PTX];
    size_t at;
    TP_FIRST_WHERE(at, ptx->count, ptx->items[at].number >= number);
    return at < ptx->count && ptx->items[at].number == number ? &ptx->items[at] : NULL;
}

static char *read_module_file(const struct tp_kernel_build *build, const char *suffix, size_t *size)
{
    const Tpagent__File *file = build->module ? tp_module_file(build->module, suffix) : NULL;
    return file ? tp_blob_read(build->process, file, size) : NULL;
}

static void place_samples(struct reading *reading, const struct tp_sampled_code *sampled,
                          const tp_address_table *of_source, const tp_address_table *of_ptx)
{
    // Of the operations that one expression became, the last yields its value and stands for it.
    TP_SCOPED(tp_map) operations = {0};
    TP_EACH(line, reading->code.listings[TP_LANGUAGE_TTGIR])
        if (strspn(line->text, " }") < strlen(line->text))
            tp_map_put(&operations, &line->origin, sizeof line->origin)->value = line;
    TP_EACH(entry, sampled->instructions.entries) {
        const struct tp_stalled_instruction *instruction = (const void *)entry->key;
        struct tp_stall_count count = {instruction->reason, *(uint64_t *)entry->value};
        struct tp_origin origin = tp_origin_at(of_source, instruction->offset);
        struct tp_listed_line *ptx = ptx_line(reading, tp_origin_at(of_ptx, instruction->offset).line);
        count_stalls(&reading->code.stalls, count);
        if (ptx)
            count_stalls(&ptx->stalls, count);
        if (!origin.file)
            continue;
        // The cubin has neither columns nor callers for Triton's inlined helpers, but the PTX has.
        origin = ptx ? tp_inlined_origin(origin, ptx->origin) : origin;
        if (ptx && ptx->origin.file == origin.file && ptx->origin.line == origin.line)
            origin = ptx->origin;
        count_stalls(stalls_at(reading, origin), count);
        reading->placed_samples += count.samples;
        struct tp_listed_line *operation = tp_map_get(&operations, &origin, sizeof origin);
        if (operation)
            count_stalls(&operation->stalls, count);
    }
}

static void list_ir(struct reading *reading, const struct tp_sampled_code *sampled)
{
    struct tp_kernel_code *code = &reading->code;
    size_t size = 0;
    TP_FREED char *cubin = sampled ? NULL : read_module_file(&reading->build, ".cubin", &size);
    if (sampled && sampled->cubin.size)
        cubin = tp_blob_read(sampled->process, &sampled->cubin, &size);
    TP_FREED tp_address_table of_source = tp_cubin_lines(reading->names, cubin, size, code->symbol, false);
    TP_FREED tp_address_table of_ptx = tp_cubin_lines(reading->names, cubin, size, code->symbol, true);
    TP_FREED char *ttgir = read_module_file(&reading->build, TP_TRITON_GPU_IR, NULL);
    TP_FREED char *ptx = read_module_file(&reading->build, ".ptx", NULL);
    if (!ptx && cubin)
        ptx = tp_cubin_ptx(cubin, size);
    code->listings[TP_LANGUAGE_TTGIR] = tp_list_ttgir(reading->names, ttgir ? ttgir : "");
    code->listings[TP_LANGUAGE_PTX] = tp_list_ptx(reading->names, ptx ? ptx : "", code->symbol);
    // Embedded PTX has lost its own line directives.
    TP_EACH(row, of_ptx) {
        struct tp_listed_line *line = ptx_line(reading, row->origin.line);
        if (line && !line->origin.file)
            line->origin = tp_origin_at(&of_source, row->offset);
    }
    if (sampled)
        place_samples(reading, sampled, &of_source, &of_ptx);
}

static tp_listing list_file(const struct reading *reading, const char *path)
{
    TP_FREED char *text = NULL;
    const char *folder = reading->input->source_folder;
    for (size_t i = 0; reading->triton && !text && i < reading->triton->n_source_files; i++)
        if (strcmp(reading->triton->source_files[i]->path, path) == 0)
            text = tp_blob_read(reading->build.process, reading->triton->source_files[i], NULL);
    // Tries ever shorter ends of the path. A trace may be anyone's, so none may lead out of the folder.
    for (const char *end = path; !text && folder && end && *end; end = strchr(end + 1, '/')) {
        TP_FREED char *candidate = tp_sprintf("%s/%s", folder, end);
        text = strstr(end, "..") ? NULL : tp_read_text(candidate);
    }
    return tp_list_source(reading->names, text ? text : "", path, 1);
}

// Appends the lines that the IR or a sample refers to, where the kernel's own function does not have them.
static void list_other_source(struct reading *reading, tp_listing *source)
{
    for (enum tp_language language = TP_LANGUAGE_TTGIR; language < TP_LANGUAGES; language++)
        TP_EACH(line, reading->code.listings[language])
            stalls_at(reading, line->origin);
    TP_FREED TP_ARRAY(struct tp_origin) wanted = {0};
    TP_EACH(entry, reading->source_lines.entries) {
        const struct tp_origin *origin = (const void *)entry->key;
        if (origin->file && origin->line)
            TP_PUSH(wanted, *origin);
    }
    TP_SORT_BY(origin, wanted, origin->line);
    TP_SORT_BY(origin, wanted, 0, origin->file);

    const struct tp_origin own = source->count ? source->items[0].origin : (struct tp_origin){0};
    size_t own_count = source->count;
    TP_FREED tp_listing file = {0};
    uint64_t next = 1;
    TP_EACH(origin, wanted) {
        if (origin == wanted.items || origin->file != origin[-1].file) {
            free(file.items);
            file = list_file(reading, origin->file);
            next = 1;
        }
        if (origin->file == own.file && origin->line - own.line < own_count)
            continue;
        if (origin->line > file.count) {
            TP_PUSH(*source, (struct tp_listed_line){origin->line, .origin = *origin});
            continue;
        }
        uint64_t last = TP_MIN((uint64_t)origin->line + CONTEXT_LINES, file.count);
        for (next = TP_MAX(next + CONTEXT_LINES, (uint64_t)origin->line) - CONTEXT_LINES; next <= last;
             next++)
            if (origin->file != own.file || next - own.line >= own_count)
                TP_PUSH(*source, file.items[next - 1]);
    }
}

static void list_source(struct reading *reading)
{
    const Tpagent__TritonFacts *triton = reading->triton;
    tp_listing *source = &reading->code.listings[TP_LANGUAGE_SOURCE];
    if (triton)
        *source =
            tp_list_source(reading->names, triton->source,
                           triton->n_source_files ? triton->source_files[0]->path : "", triton->source_line);
    list_other_source(reading, source);
    TP_EACH(line, *source) {
        struct tp_stalls *stalls = stalls_at(reading, line->origin);
        line->stalls = *stalls;
        *stalls = (struct tp_stalls){0};
    }
    TP_EACH(entry, reading->source_lines.entries)
        free(((struct tp_stalls *)entry->value)->reasons.items);
    tp_map_release(&reading->source_lines);
}

static const char *samples_remark(const struct reading *reading)
{
    uint64_t samples = reading->code.stalls.samples;
    if (!samples && reading->input->refusal)
        return tp_text("The agent warned: %s", reading->input->refusal);
    if (!samples)
        return tp_has_collector(reading->input, "lines")
                   ? "No samples: it did not run, or ran too briefly, while lines were sampled."
                   : "To find its slow lines, record with TPAGENT_COLLECT=all,lines.";
    if (samples < ENOUGH_SAMPLES)
        return tp_text("Too few samples to trust: %" PRIu64 ". Let it run for longer.", samples);
    return reading->placed_samples ? NULL : "Its code has no line information. Compile it with -lineinfo.";
}

struct tp_kernel_code tp_read_kernel_code(const struct tp_kernel_input *input, const struct tp_key *key)
{
    struct tp_kernel_build build = tp_find_build(input, key);
    const struct tp_sampled_code *sampled = tp_find_samples(input, key->kernel, build.module);
    if (!build.symbol && !sampled)
        return (struct tp_kernel_code){
            .remark = "A summary has no source, IR or line samples. A trace would add them."};
    struct reading reading = {input, input->summary.names, build, build.module ? build.module->triton : NULL,
                              .code.symbol = build.symbol ? build.symbol : sampled->symbol};
    list_ir(&reading, sampled);
    list_source(&reading);
    reading.code.remark = samples_remark(&reading);
    return reading.code;
}

void tp_kernel_code_release(struct tp_kernel_code *code)
{
    for (size_t language = 0; language < TP_LANGUAGES; language++) {
        TP_EACH(line, code->listings[language])
            free(line->stalls.reasons.items);
        free(code->listings[language].items);
    }
    free(code->stalls.reasons.items);
}
