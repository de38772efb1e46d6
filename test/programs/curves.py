"""Reads a folder with TensorBoard's own readers, once for each line of stdin, and prints the curves as JSON."""

import json
import sys

from tensorboard.backend.event_processing import event_multiplexer, plugin_event_multiplexer
from tensorboard.util import tensor_util

Curves = dict[str, dict[str, list[tuple[int, float]]]]

folder = sys.argv[1]


def by_accumulator(reader: event_multiplexer.EventMultiplexer) -> Curves:
    runs = reader.AddRunsFromDirectory(folder).Reload().Runs()
    return {
        run: {tag: [(one.step, one.value) for one in reader.Scalars(run, tag)] for tag in tags["scalars"]}
        for run, tags in runs.items()
    }


def by_server(reader: plugin_event_multiplexer.EventMultiplexer) -> Curves:
    runs = reader.AddRunsFromDirectory(folder).Reload().Runs()
    return {
        run: {
            tag: [(one.step, tensor_util.make_ndarray(one.tensor_proto).item()) for one in reader.Tensors(run, tag)]
            for tag in tags["tensors"]
        }
        for run, tags in runs.items()
    }


accumulator, server = event_multiplexer.EventMultiplexer(), plugin_event_multiplexer.EventMultiplexer()
for _ in sys.stdin:
    # Without purging, as other programs read them.
    fresh = by_accumulator(event_multiplexer.EventMultiplexer(purge_orphaned_data=False))
    print(json.dumps({"fresh": fresh, "running": [by_accumulator(accumulator), by_server(server)]}), flush=True)
