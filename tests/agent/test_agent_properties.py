"""Seeded random programs: whatever the fake libraries deliver comes back exactly."""

import itertools
import json
import random
from collections import Counter, namedtuple

import pytest
from agent_harness import arguments_of, range_path, tpagent, via_path

Run = namedtuple("Run", "kernel duration tag grid ranges via replayed")
STEPS = 250


class Thread:
    """Writes one thread's script, and works out the runs and transfers that it makes."""

    def __init__(self, seed, number):
        self.random = random.Random(seed * 100 + number)
        self.prefix, self.stream = f"t{number}", f"stream=s{number}"
        self.serial = itertools.count(number * 10_000 + 1)
        self.lines, self.runs, self.transfers = [], [], []
        self.kernels, self.loaded, self.ranges, self.graphs = ["common"], [], [], {}
        actions = (
            [self.launch] * 6 + [self.replay] * 3 + [self.push, self.pop, self.load, self.unload, self.copy]
        )
        actions += [self.capture, self.set_node, self.destroy, self.pause]
        for _ in range(STEPS):
            self.random.choice(actions)()
        while self.ranges:
            self.pop()
        self.lines.append(f"sync {self.stream}")

    def new_name(self, kind):
        return f"{self.prefix}{kind}{next(self.serial)}"

    def call(self, statement, kernel, options=""):
        """Adds a statement that takes a kernel, under a random stack."""
        duration, tag = next(self.serial), self.random.getrandbits(self.random.choice([1, 32]))
        grid = tuple(self.random.choice([1, 2, 65535]) for _ in range(3))
        via = "".join(self.random.choices("abe", k=self.random.randint(1, 3)))
        options += f" ns={duration} tag={tag} grid={','.join(map(str, grid))} {self.stream}"
        self.lines += [f"via {via} room={self.random.randrange(3)}", f"{statement} {kernel} {options}", "end"]
        return Run(kernel, duration, tag, grid, tuple(self.ranges), via, replayed=statement != "launch")

    def launch(self):
        count = self.random.choice([1, 1, 2, 30])
        api = self.random.choice(["plain", "ex", "cooperative"])
        options = f"count={count} api={api} ptsz={self.random.randrange(2)}"
        self.runs += [self.call("launch", self.random.choice(self.kernels), options)] * count

    def push(self):
        self.ranges.append(self.random.choice(["step", self.new_name("range")]))
        form, copy = self.random.choice(["ascii", "wide", "registered"]), self.random.choice("ab")
        self.lines.append(f"push {self.ranges[-1]} form={form} copy=nvtx_{copy}")

    def pop(self):
        if self.ranges:
            self.ranges.pop()
            self.lines.append("pop")

    def load(self):
        kind, name, kernel = self.random.choice(["module", "library"]), self.new_name("m"), self.new_name("k")
        self.lines += [f"{kind} {name}", f"kernel {kernel} {kind}={name}"]
        self.loaded.append((kind, name, kernel))
        self.kernels.append(kernel)

    def unload(self):
        in_graphs = {run.kernel for nodes in self.graphs.values() for run in nodes}
        if unused := [entry for entry in self.loaded if entry[2] not in in_graphs]:
            kind, name, kernel = entry = self.random.choice(unused)
            self.lines.append(f"unload-{kind} {name}")
            self.loaded.remove(entry)
            self.kernels.remove(kernel)

    def copy(self):
        self.transfers.append(next(self.serial))
        self.lines.append(f"{self.random.choice(['copy', 'memset'])} {self.transfers[-1]} {self.stream}")

    def capture(self):
        name, captured = self.new_name("g"), self.random.randrange(2)
        self.lines.append(f"capture {name} {self.stream}" if captured else f"graph {name}")
        statement = "launch" if captured else f"add {name}"
        nodes = [
            self.call(statement, self.random.choice(self.kernels)) for _ in range(self.random.randint(1, 6))
        ]
        self.lines += ["end"] * captured + [f"instantiate x{name} {name}"]
        self.graphs[name] = [node._replace(replayed=True) for node in nodes]

    def any_graph(self):
        if not self.graphs:
            self.capture()
        return self.random.choice(list(self.graphs))

    def replay(self):
        name, count = self.any_graph(), self.random.randint(1, 3)
        self.lines.append(f"replay x{name} count={count} {self.stream}")
        self.runs += self.graphs[name] * count

    def set_node(self):
        name = self.any_graph()
        index = self.random.randrange(len(self.graphs[name]))
        self.graphs[name][index] = self.call(
            f"set-exec-node x{name} {name} {index}", self.random.choice(self.kernels)
        )

    def destroy(self):
        name = self.any_graph()
        self.lines += [f"destroy-exec x{name}", f"destroy-graph {name}"]
        del self.graphs[name]

    def pause(self):
        self.lines.append(f"sleep {self.random.choice([0, 1, 60])}")


def observed(run):
    site = run.origin.site
    assert (site.kernel.name, site.grid, arguments_of(run)[0]) == (
        run.geometry.name,
        run.geometry.grid,
        run.duration_ns,
    )
    assert run.launch.time_ns <= run.start_ns
    ranges = tuple(range_path(run.origin.range))
    return Run(site.kernel.name, *arguments_of(run), tuple(site.grid), ranges, via_path(site), bool(run.node))


@pytest.mark.parametrize("seed", range(1, 17))
def test_a_random_program_comes_back_exactly(record, tmp_path, seed):
    threads = [Thread(seed, number) for number in range(1 + seed % 4)]
    # NVIDIA's headers set themselves up at the first call, in a way that ThreadSanitizer takes for a race.
    script = ["init", "mark begin", "mark begin copy=nvtx_b"]
    for thread in threads:
        script += ["threads 1 detach=1", *thread.lines, "end"]
    script.append(f"await threads_finished {len(threads)}")
    delivery = f"correlation={2**32 - seed * 100}"
    if seed % 3:
        delivery += f",shuffle={seed},buffer_records={seed % 3 * 150}"
    trace = record("\n".join(script), FAKE_CUDA=delivery)

    expected = Counter(run for thread in threads for run in thread.runs)
    assert Counter(map(observed, trace.runs)) == expected
    assert sorted(row.bytes for row in trace.transfers) == [
        size for thread in threads for size in thread.transfers
    ]
    assert trace.complete_report()["executions"] == expected.total()

    tpagent("export", trace.folder, "--format", "jsonl", "-o", tmp_path / "runs.jsonl")
    rows = map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())
    assert Counter(
        (
            row["kernel"],
            row["duration_ns"],
            (row["grid_x"], row["grid_y"], row["grid_z"]),
            row["graph"] is not None,
        )
        for row in rows
    ) == Counter((run.kernel, run.duration, run.grid, run.replayed) for run in expected.elements())
