#include "converters/formats/table/cells.h"

#include "converters/formats/context/describe.h"

static const Tpagent__Header no_header = TPAGENT__HEADER__INIT;
const struct tp_process tp_no_process = {.header = &no_header, .run = &(const struct tp_run){.id = ""}};

bool tp_begin_cell(struct tp_cells *cells, const char *name, bool present)
{
    if (!cells->at_start)
        tp_buffer_char(cells->out, ',');
    cells->at_start = false;
    if (cells->names_only) {
        tp_buffer_text(cells->out, name);
        return false;
    }
    if (!cells->syntax->has_header) {
        tp_buffer_char(cells->out, '"');
        tp_buffer_text(cells->out, name);
        tp_buffer_text(cells->out, "\":");
    }
    if (!present)
        tp_buffer_text(cells->out, cells->syntax->absent);
    return present;
}

void tp_text_cell(struct tp_cells *cells, const char *name, const char *text)
{
    if (tp_begin_cell(cells, name, text && text[0]))
        cells->syntax->write_text(cells->out, text);
}

void tp_number_cell(struct tp_cells *cells, const char *name, bool present, int64_t value)
{
    if (tp_begin_cell(cells, name, present))
        tp_buffer_int(cells->out, value);
}

void tp_flag_cell(struct tp_cells *cells, const char *name, bool present, bool value)
{
    if (tp_begin_cell(cells, name, present))
        tp_buffer_text(cells->out, value ? "true" : "false");
}

void tp_process_cells(struct tp_cells *cells, const struct tp_process *process)
{
    const Tpagent__Header *header = process->header;
    tp_text_cell(cells, "run", process->run->id);
    tp_text_cell(cells, "host", header->host);
    tp_number_cell(cells, "pid", true, header->pid);
    tp_number_cell(cells, "rank", header->rank >= 0, header->rank);
}

void tp_call_cells(struct tp_cells *cells, const struct tp_call *call)
{
    tp_text_cell(cells, "file", call ? call->file : NULL);
    tp_number_cell(cells, "line", call && call->line, call ? call->line : 0);
    tp_text_cell(cells, "function", call ? call->function : NULL);
}

void tp_range_cell(struct tp_cells *cells, const struct tp_range *range)
{
    char *text = range ? tp_describe_range(range) : NULL;
    tp_text_cell(cells, "nvtx", text);
    free(text);
}
