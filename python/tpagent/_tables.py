"""The types of the columns that `tpagent export --table` writes."""

import pyarrow
import pyarrow.compute
import pyarrow.csv

from tpagent._command import output_of

# The rest are integers. Types are not inferred, since an empty column would have none and a run's id may look
# like a date.
TEXTS = {
    "arguments", "call", "file", "function", "gpu", "host", "host_memory", "inputs", "kernel", "kind", "module",
    "nvtx", "operator", "operator_lines", "phase", "run", "short_name", "triton_hash",
}  # fmt: skip
FLAGS = {"autotuning", "has_operators", "inferred", "recorded", "timed", "warm_up"}
TYPES = dict.fromkeys(TEXTS, "string") | dict.fromkeys(FLAGS, "bool") | {"weight": "double"}


def read_table(name: str, *inputs: str) -> pyarrow.Table:
    content = output_of("export", "--format", "csv", "--table", name, "--output", "-", *inputs)
    columns = content[: content.index(b"\n")].decode().split(",")
    types = {column: pyarrow.type_for_alias(TYPES.get(column, "int64")) for column in columns}
    options = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    table = pyarrow.csv.read_csv(pyarrow.BufferReader(content), convert_options=options)
    # The CSV keeps spreadsheets from running a text as a formula by an apostrophe before it.
    texts = {
        column: pyarrow.compute.replace_substring_regex(table[column], "^'", "")
        for column in TEXTS & {*columns}
    }
    return pyarrow.table({column: texts.get(column, table[column]) for column in columns})
