// By kind of work. Without operators, the kernels' names decide.
#include "converters/report/operator_view.h"

static const struct tp_work_parts operators = {tp_by_operator, .shown = 3};

static struct tp_key by_kind(struct tp_names *names, const struct tp_row *row)
{
    const char *kind = tp_is_transfer(&row->key) ? "copy" : tp_work_kind_names[row->key.work_kind];
    return (struct tp_key){.detail = tp_names_text(names, kind)};
}

static void describe_kind(struct tp_sheet *sheet, const struct tp_report *report,
                          const struct tp_operator_group *kind)
{
    tp_sheet_text(sheet, "Kind", "kind", kind->key.detail);
    tp_work_cells(sheet, report, &kind->sum, false);
    if (sheet->page)
        tp_describe_parts(sheet, report, kind, &operators);
}

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_operator_profile *profile = &report->operators;
    if (profile->example)
        tp_operator_preface(report, sheet->page);
    else
        tp_page_line(sheet->page, TP_STYLE_PLAIN,
                     "All runs, by their kernels' names: no operators were recorded");
    TP_SCOPED(tp_operator_groups) kinds = tp_group_operators(profile->names, &profile->all, by_kind);
    TP_EACH(kind, kinds.list) {
        tp_sheet_row(sheet);
        describe_kind(sheet, report, kind);
    }
    if (tp_sheet_needs_headings(sheet))
        describe_kind(sheet, report, &profile->all);
    sheet->notes[1] = tp_rates_note(report);
}

const struct tp_view tp_view_kind = {.describe = describe};
