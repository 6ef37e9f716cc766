"""Decodes a Perfetto trace with Perfetto's own schema, and builds slices and arrows by the format's rules."""

import collections
import dataclasses

from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TracePacket, TrackEvent


@dataclasses.dataclass
class Slice:
    process: str
    track: str
    category: str
    name: str
    start: int
    duration: int
    depth: int
    args: dict
    # The slice that an arrow comes from.
    source: "Slice | None" = None


class Timeline:
    def __init__(self, path):
        content = path.read_bytes()
        trace = Trace.FromString(content)
        # Perfetto's schema gives the same bytes back only if each field was packed, or not, as it declares.
        assert trace.ByteSize() == len(content)
        self.tracks, self.slices = {}, []
        events = self.resolve(trace.packet)
        open_slices, open_arrows = collections.defaultdict(list), {}
        for time, event, begun in sorted(events, key=lambda item: item[0]):
            stack = open_slices[event.track_uuid]
            if event.type == TrackEvent.TYPE_SLICE_END:
                ended = stack.pop()
                ended.duration = time - ended.start
                continue
            begun.depth = len(stack)
            self.slices.append(begun)
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                stack.append(begun)
            for arrow in event.flow_ids:
                assert arrow not in open_arrows
                open_arrows[arrow] = begun
            for arrow in event.terminating_flow_ids:
                begun.source = open_arrows.pop(arrow)
        assert not any(open_slices.values())
        assert not open_arrows

    def resolve(self, packets):
        """Interned texts hold in the order of the file, within their sequence."""
        sequences, events = {}, []
        for packet in packets:
            for message in (packet, packet.track_event, packet.track_descriptor, packet.interned_data):
                assert not len(UnknownFieldSet(message))
            if packet.sequence_flags & TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
                sequences[packet.trusted_packet_sequence_id] = collections.defaultdict(dict)
            texts = sequences[packet.trusted_packet_sequence_id]
            for field, entries in packet.interned_data.ListFields():
                for entry in entries:
                    texts[field.name][entry.iid] = (
                        entry.name if hasattr(entry, "name") else entry.str.decode()
                    )
            if packet.HasField("track_descriptor"):
                assert packet.track_descriptor.uuid not in self.tracks
                self.tracks[packet.track_descriptor.uuid] = packet.track_descriptor
            if packet.HasField("track_event"):
                events.append((packet.timestamp, packet.track_event, self.begin(packet, texts)))
        return events

    def begin(self, packet, texts):
        event = packet.track_event
        track = self.tracks[event.track_uuid]
        if event.type == TrackEvent.TYPE_SLICE_END:
            return None
        args = {
            texts["debug_annotation_names"][one.name_iid]: one.uint_value
            if one.HasField("uint_value")
            else texts["debug_annotation_string_values"][one.string_value_iid]
            for one in event.debug_annotations
        }
        (category,) = (texts["event_categories"][iid] for iid in event.category_iids)
        process = self.tracks[track.parent_uuid].process.process_name
        return Slice(
            process, track.name, category, texts["event_names"][event.name_iid], packet.timestamp, 0, 0, args
        )

    def of(self, category):
        return [one for one in self.slices if one.category == category]
