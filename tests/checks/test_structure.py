"""The structure check finds each kind of breach. The lint stage runs it on the project."""

import pytest
from structure import breaches

CLEAN = {
    "common/text.h": "struct tp_text { int size; };",
    "agent/entry.c": '#include "agent/control/policy.h"\n#include "agent/writer/writer.h"',
    "agent/control/policy.h": '#include "agent/sources/cupti/source.h"',
    "agent/sources/cupti/source.h": '#include "agent/core/log.h"',
    "agent/sources/cupti/source.c": '#include "source.h"\n#include "api.h"',
    "agent/sources/cupti/api.h": "#include <cupti.h>",
    "agent/writer/writer.h": '#include "agent/core/log.h"',
    "agent/core/log.h": '#include "common/text.h"\nstruct line {};\nvoid tp_log(struct tp_text);',
    "converters/trace/a.h": '#include "converters/trace/b.h"\nstruct tp_text text; // Unlike tp_log.',
    "converters/trace/b.h": "",
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return breaches(root)


def test_a_tree_that_keeps_the_rules_passes(tmp_path):
    assert check(tmp_path, CLEAN) == []


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "converters/trace/b.c",
            '#include "a.h"',
            "a circle of includes: converters/trace/a -> converters/trace/b",
        ),
        ("agent/core/mode.c", '#include "agent/writer/writer.h"', "may not include"),
        ("agent/writer/runs.c", '#include "../control/policy.h"', "may not include"),
        ("agent/core/mode.c", '#include "converters/trace/b.h"', "may not include"),
        ("converters/trace/c.c", '#include "agent/core/log.h"', "may not include"),
        ("common/size.c", '#include "converters/trace/b.h"', "may not include"),
        ("converters/profile/table.c", '#include "converters/trace/b.h"', "may not include"),
        ("converters/misc/stray.c", "", "none of the converters' folders"),
        ("agent/stray.c", "", "none of the agent's layers"),
        ("agent/driver/launch.c", "#include <cupti_activity.h>", "CUPTI's types"),
        ("agent/control/exit.c", '#include "agent/sources/cupti/api.h"', "CUPTI's types"),
        ("converters/trace/c.c", "int tp_log;", "tp_log is defined on both sides"),
        ("converters/trace/c.h", "struct line {};", "line is defined on both sides"),
        ("converters/collect/c.c", "int line = tp_user_call(stack);", "may not call tp_user_call"),
    ],
)
def test_each_breach_is_named(tmp_path, file, text, message):
    (breach,) = check(tmp_path, CLEAN | {file: text})
    assert message in breach
