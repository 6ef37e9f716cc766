#include "converters/profile/operators.h"

#include "converters/util/buffer.h"

const char *const tp_model_phase_names[TP_MODEL_PHASES] = {"unknown", "forward", "recomputation", "backward",
                                                           "optimizer"};

size_t tp_operator_position(struct tp_operator_table *table, const struct tp_operator_key *key)
{
    struct tp_map_entry *entry = tp_map_put(&table->positions, key, sizeof *key);
    // The map keeps its entries in the order in which they came, as the table does its rows.
    size_t position = (size_t)(entry - table->positions.entries.items);
    if (position == table->rows.count)
        TP_PUSH(table->rows, (struct tp_operator_row){.key = *key});
    return position;
}

void tp_operator_figures_add(struct tp_operator_figures *sum, const struct tp_operator_figures *more,
                             double scale)
{
    sum->calls += scale * more->calls;
    sum->runs += scale * more->runs;
    sum->total_ns += scale * more->total_ns;
    sum->flops += scale * more->flops;
    sum->masked_flops += scale * more->masked_flops;
    sum->bytes += scale * more->bytes;
}

void tp_operator_table_add(struct tp_operator_table *table, const struct tp_operator_row *row, double scale)
{
    size_t position = tp_operator_position(table, &row->key);
    tp_operator_figures_add(&table->rows.items[position].figures, &row->figures, scale);
}

static int by_falling_time(const void *left, const void *right)
{
    const struct tp_operator_row *a = *(const struct tp_operator_row *const *)left;
    const struct tp_operator_row *b = *(const struct tp_operator_row *const *)right;
    int order = TP_COMPARE(b->figures.total_ns, a->figures.total_ns);
    return order ? order : TP_COMPARE(a, b);
}

void tp_operator_table_sort(struct tp_operator_table *table)
{
    TP_ARRAY(const struct tp_operator_row *) order = {0};
    for (size_t i = 0; i < table->rows.count; i++)
        TP_PUSH(order, &table->rows.items[i]);
    TP_SORT(order, by_falling_time);
    struct tp_operator_table sorted = {0};
    for (size_t i = 0; i < order.count; i++)
        TP_PUSH(sorted.rows, *order.items[i]);
    free(order.items);
    tp_operator_table_release(table);
    *table = sorted;
}

struct tp_operator_figures tp_operator_table_total(const struct tp_operator_table *table)
{
    struct tp_operator_figures total = {0};
    for (size_t i = 0; i < table->rows.count; i++)
        tp_operator_figures_add(&total, &table->rows.items[i].figures, 1);
    return total;
}

void tp_operator_table_release(struct tp_operator_table *table)
{
    free(table->rows.items);
    tp_map_free(&table->positions, NULL);
    *table = (struct tp_operator_table){0};
}

void tp_operators_release(struct tp_operators *operators)
{
    tp_operator_table_release(&operators->kernels);
    tp_operator_table_release(&operators->regions);
    *operators = (struct tp_operators){0};
}

const struct tp_call *tp_fold_layers(struct tp_names *names, const struct tp_call *module)
{
    if (!module)
        return NULL;
    struct tp_buffer path = {0};
    for (const char *part = module->function; *part;) {
        size_t length = strcspn(part, "./");
        // PyTorch numbers a layer as "layers.3", and Flax as "Block_3".
        size_t stem = length;
        while (stem && part[stem - 1] >= '0' && part[stem - 1] <= '9')
            stem--;
        bool numbered = stem < length && (!stem || part[stem - 1] == '_');
        tp_buffer_printf(&path, "%.*s%s%.1s", (int)(numbered ? stem : length), part, numbered ? "*" : "",
                         part + length);
        part += length + (part[length] != '\0');
    }
    struct tp_call folded = *module;
    folded.caller = tp_fold_layers(names, module->caller);
    folded.function = tp_names_text(names, tp_buffer_string(&path));
    tp_buffer_free(&path);
    return tp_names_call(names, folded);
}

char *tp_inputs_text(const struct tp_facts *inputs, bool with_strides)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        const char *tensor = inputs->items[i].value;
        tp_buffer_text(&text, i ? ", " : "");
        tp_buffer_add(&text, tensor, strcspn(tensor, with_strides ? "" : ":"));
    }
    return tp_buffer_take(&text);
}

static int by_place(const void *left, const void *right)
{
    return strverscmp(((const struct tp_fact *)left)->name, ((const struct tp_fact *)right)->name);
}

const struct tp_facts *tp_sorted_lines(struct tp_names *names, struct tp_fact *lines, size_t count)
{
    if (count > 1)
        qsort(lines, count, sizeof *lines, by_place);
    return tp_names_facts(names, lines, count);
}

char *tp_lines_text(const struct tp_facts *lines)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; lines && i < lines->count; i++) {
        const char *place = lines->items[i].name;
        const char *colon = strrchr(place, ':');
        size_t file = colon ? (size_t)(colon + 1 - place) : strlen(place);
        // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the length ends at the colon.
        if (i && strncmp(place, lines->items[i - 1].name, file) == 0)
            tp_buffer_char(&text, ',');
        else
            tp_buffer_printf(&text, "%s%.*s", i ? " " : "", (int)file, place);
        tp_buffer_add(&text, place + file, strcspn(place + file, " "));
    }
    return tp_buffer_take(&text);
}

static const struct tp_call *add_named(struct tp_names *names, const struct tp_call *caller, const char *name)
{
    return name ? tp_names_call(names,
                                (struct tp_call){.caller = caller, .function = tp_names_text(names, name)})
                : caller;
}

const struct tp_call *tp_context_stack(struct tp_names *names, const struct tp_operator_key *key)
{
    const struct tp_call *module = tp_fold_layers(names, tp_names_copy_call(names, key->module));
    const struct tp_call *call = add_named(names, NULL, tp_phase_name(key));
    call = tp_names_copy_call_under(names, call, key->stack && key->stack->line ? key->stack : NULL);
    call = add_named(names, call, module ? module->function : NULL);
    return add_named(names, call, key->name);
}
