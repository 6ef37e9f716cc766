"""Reads and rewrites the messages in a summary."""

import functools
import subprocess
import tempfile

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from support import ROOT
from support.recording import FILE_HEADER_BYTES, frames
from support.traces import framed


@functools.cache
def schema():
    with tempfile.NamedTemporaryFile() as out:
        command = ["protoc-c", "--include_imports", f"--descriptor_set_out={out.name}", "proto/summary.proto"]
        subprocess.run(command, cwd=ROOT, check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(out.read()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return pool.FindFileByName("proto/summary.proto")


def messages(summary):
    frame = message_factory.GetMessageClass(schema().message_types_by_name["SummaryFrame"])
    return [frame.FromString(content) for content in frames(summary)]


def rewritten(summary, output, change):
    """Writes a copy in which change has been called on each process."""
    content = summary.read_bytes()[:FILE_HEADER_BYTES]
    for frame in messages(summary):
        if frame.HasField("process"):
            change(frame.process)
        content += framed(frame.SerializeToString())
    output.write_bytes(content)
    return output
