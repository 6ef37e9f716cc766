// By phase, and below it by the program's own record_function scopes.
#include "converters/report/operator_view.h"

static struct tp_key by_phase(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, TP_BY(phase));
}

static struct tp_key by_scope(struct tp_names *names, const struct tp_row *row)
{
    (void)names;
    return tp_key_by(&row->key, TP_BY(scope));
}

static const struct tp_work_parts scopes = {by_scope, .shown = 5, "scopes", "scope"};

static void describe(const struct tp_report *report, struct tp_sheet *sheet)
{
    const struct tp_operator_profile *profile = &report->operators;
    TP_SCOPED(tp_operator_groups) phases = tp_group_operators(profile->names, &profile->all, by_phase);
    TP_EACH(phase, phases.list) {
        tp_sheet_row(sheet);
        tp_sheet_text(sheet, "Phase", "phase", tp_model_phase_names[phase->key.phase]);
        tp_work_cells(sheet, report, &phase->sum, false);
        tp_describe_parts(sheet, report, phase, &scopes);
    }
}

const struct tp_view tp_view_phase = {.describe = describe, .of_operators = true};
