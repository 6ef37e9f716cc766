"""Reads what `tpagent export --table` writes."""

from collections.abc import Iterator
from typing import IO

import pyarrow
import pyarrow.compute
import pyarrow.csv

from tpagent._command import streamed

# The rest are integers. Types are not inferred: an empty column would have none, and an id may look like one.
TEXTS = (
    "arguments call file function gpu host host_memory inputs kernel kind library module nvtx operator "
    "operator_lines phase run short_name step_kind triton_hash"
)
FLAGS = "autotuning has_operators inferred main_loop recorded timed warm_up"
TYPES = dict.fromkeys(TEXTS.split(), "string") | dict.fromkeys(FLAGS.split(), "bool") | {"weight": "double"}


def restored(name: str, column: pyarrow.Array) -> pyarrow.Array:
    if TYPES.get(name) != "string":
        return column
    # In the CSV, an apostrophe keeps a spreadsheet from running a text as a formula.
    text = pyarrow.compute.replace_substring_regex(column, "^'", "", max_replacements=1)
    # A kernel's full name can have thousands of characters, and a million rows.
    return text.dictionary_encode() if name == "kernel" else text


def batches_of(output: IO[bytes], header: bytes) -> Iterator[pyarrow.RecordBatch]:
    names = header.decode().strip().split(",")
    types = {name: pyarrow.type_for_alias(TYPES.get(name, "int64")) for name in names}
    options = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    while True:
        lines = output.readlines(1 << 24)
        part = pyarrow.csv.read_csv(pyarrow.BufferReader(b"".join([header, *lines])), convert_options=options)
        yield pyarrow.record_batch([restored(name, part[name].combine_chunks()) for name in names], names)
        if not lines:
            return


def read_table(name: str, *inputs: str) -> pyarrow.Table:
    with streamed("export", "--format", "csv", "--table", name, "--output", "-", *inputs) as output:
        header = output.readline()
        batches = list(batches_of(output, header)) if header else []
    return pyarrow.Table.from_batches(batches).unify_dictionaries()
