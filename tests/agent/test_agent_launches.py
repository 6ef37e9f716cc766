"""Every way to launch a kernel, copies, and the modules that kernels come from."""

import itertools
from collections import Counter

import pytest
from agent_harness import ANY, arguments_of, tag_of, write_cubin

APIS = {"plain": "API_LAUNCH", "ex": "API_LAUNCH_EX", "cooperative": "API_LAUNCH_COOPERATIVE"}


@pytest.mark.parametrize("per_thread", [0, 1])
@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("loading", ["", "module m; kernel k module=m"], ids=["CUkernel", "CUfunction"])
def test_each_launch_call_is_recorded_with_its_geometry(record, loading, api, per_thread):
    trace = record(
        f"{loading};launch k api={api} ptsz={per_thread} grid=2,3,4 block=5,6,7 shared=96 ns=1234 tag=8; sync"
    )
    (run,) = trace.runs
    site, geometry = run.launch.site, run.geometry
    assert (site.api, site.per_thread_stream, site.kernel.name) == (APIS[api], bool(per_thread), "k")
    for shape in (site, geometry):
        assert (shape.grid, shape.block, shape.cluster) == ([2, 3, 4], [5, 6, 7], [])
        assert shape.dynamic_shared_bytes == 96
    assert (geometry.name, geometry.registers, geometry.static_shared_bytes) == ("k", 24, 128)
    assert site.kernel.local_bytes == 16
    assert [(parameter.offset, parameter.size) for parameter in site.kernel.parameters] == [(0, 8), (8, 4)]
    assert (run.duration_ns, arguments_of(run)) == (1234, (1234, 8))


def test_clusters_are_recorded(record):
    (run,) = record("launch k api=ex grid=8,4 cluster=2,2; sync").runs
    assert run.launch.site.cluster == run.geometry.cluster == [2, 2, 1]


def test_arguments_in_a_buffer_are_recorded(record):
    (run,) = record("launch k extra=1 ns=77 tag=5; sync").runs
    assert arguments_of(run) == (77, 5)


def test_one_call_site_may_change_everything_between_launches(record):
    trace = record("repeat 300; launch k$i grid=1$i shared=$i stream=s$i ns=1000+$i tag=$i; end; sync")
    assert len(trace.runs) == 300
    for run in trace.runs:
        i, site = run.duration_ns - 1000, run.launch.site
        assert (site.kernel.name, run.geometry.name, tag_of(run)) == (f"k{i}", f"k{i}", i)
        assert (site.grid[0], site.dynamic_shared_bytes) == (int(f"1{i}"), i)
    assert len({run.geometry.stream for run in trace.runs}) == 300
    assert len({run.launch.site.stream for run in trace.runs}) == 300


def test_times_are_on_the_monotonic_clock(record):
    trace = record("init; now; launch k ns=3000000; sync; now")
    (run,), (before, after) = trace.runs, trace.figures["now_ns"]
    assert before <= run.launch.time_ns <= run.start_ns < run.start_ns + run.duration_ns <= after
    assert trace.totals.first_run_ns == run.start_ns


def test_a_kernel_that_outlasts_many_flushes_has_its_true_duration(record):
    trace = record("launch slow ns=3000000000 stream=a; launch quick ns=5 stream=b; sync")
    assert trace.durations == [3_000_000_000, 5]
    assert [run.launch.site.kernel.name for run in trace.runs] == ["slow", "quick"]
    assert trace.complete_report()["executions"] == 2


def test_devices_are_told_apart(record):
    trace = record("launch k ns=10; sync; device 1; launch k ns=11; sync")
    assert [(run.duration_ns, run.geometry.device) for run in trace.runs] == [(10, 0), (11, 1)]


def test_a_launch_that_fails_is_neither_a_run_nor_a_loss(record):
    trace = record("launch k; launch k grid=0; launch k; sync", output=["CUDA_ERROR_INVALID_VALUE"])
    assert trace.complete_report()["executions"] == 2


def test_copies_and_memsets_are_recorded(record):
    trace = record(
        "launch k; copy 1; copy 2 kind=dtoh; copy 3 kind=dtod; copy 4 kind=peer; memset 0x200000000; sync"
    )
    assert [
        (row.kind.removeprefix("TRANSFER_KIND_"), row.bytes, row.duration_ns) for row in trace.transfers
    ] == [
        ("HOST_TO_DEVICE", 1, 500),
        ("DEVICE_TO_HOST", 2, 500),
        ("DEVICE_TO_DEVICE", 3, 500),
        ("PEER_TO_PEER", 4, 500),
        ("MEMSET", 1 << 33, 500),
    ]
    assert {row.stream for row in trace.transfers} == {trace.runs[0].geometry.stream}


def test_correlation_ids_are_widened_past_32_bits(record):
    script = "repeat 4; launch k count=100 tag=$i*100 step=1; sync; sleep 100; end"
    trace = record(script, FAKE_CUDA=f"correlation={2**32 - 250},shuffle=1,buffer_records=64")
    assert [tag_of(run) for run in trace.runs] == list(range(400))
    correlations = [run.correlation for run in trace.runs]
    assert correlations == sorted(set(correlations))


def test_eight_threads_give_each_launch_once_with_its_own_arguments(record):
    script = "threads 8; launch k$t stream=s$t ns=100+$t tag=$t*1000 step=1 count=1000; sync; end"
    trace = record(script, FAKE_CUDA="shuffle=3,buffer_records=300")
    assert sorted(map(tag_of, trace.runs)) == list(range(8000))
    assert all(run.duration_ns - 100 == tag_of(run) // 1000 for run in trace.runs)
    threads = Counter((run.launch.site.thread, run.geometry.name) for run in trace.runs)
    assert sorted(threads.values()) == [1000] * 8
    assert len({thread for thread, _ in threads}) == 8


def test_a_warm_launch_takes_no_lock_allocation_or_disk_call(record):
    launches = "push step; launch k count=100 step=1; pop; call faults print_calls"
    trace = record(f"plugin faults; repeat 40; {launches}; end; sync")
    counts = list(
        zip(*map(trace.figures.get, ["own_allocations", "own_locks", "own_disk_calls"]), strict=True)
    )
    # CUPTI asks for a buffer inside the first launch after each flush, which may fall into any round.
    assert sum(earlier == later for earlier, later in itertools.pairwise(counts)) >= 25, counts
    assert trace.figure("own_allocations") > 0
    assert len(trace.runs) == 4000


@pytest.mark.parametrize("how", ["data", "ex", "fatbin"])
def test_module_loads_and_unloads_are_recorded(record, how):
    trace = record(f"init; now; module m how={how}; now; kernel k module=m; launch k; sync; unload-module m")
    load, unload = trace.module_events
    module = trace.runs[0].launch.site.kernel.module
    assert (load.module, load.unload, unload.module, unload.unload) == (module, False, module, True)
    assert (len(module.hash), module.size, module.lazy, module.library) == (32, 136, False, False)
    before, after = trace.figures["now_ns"]
    assert before <= load.time_ns < load.time_ns + load.duration_ns <= after <= unload.time_ns
    assert "run_module" in [location.function for location in module.native_stack.locations]


def test_the_hash_follows_the_content(record):
    trace = record("module a text=one; module b text=two; module c text=one how=fatbin; library d text=one")
    first, other, *same = (event.module.hash for event in trace.module_events)
    assert same == [first, first]
    assert other != first


def test_a_lazy_load_is_recorded_when_it_happens(record):
    trace = record("library l how=runtime; kernel k library=l; now; launch k count=2; sync; unload-library l")
    library, lazy = (event for event in trace.module_events if not event.unload)
    assert (library.module.library, library.module.hash) == (True, "")
    assert (lazy.module.lazy, len(lazy.module.hash), lazy.module.size) == (True, 32, 136)
    assert library.time_ns <= trace.figure("now_ns") <= lazy.time_ns
    unloaded = [event.module.id for event in trace.module_events if event.unload]
    assert sorted(unloaded) == sorted([library.module.id, lazy.module.id])


def test_cupti_is_not_left_to_keep_a_copy_of_every_module(record, tmp_path):
    size = write_cubin(tmp_path / "k.cubin", b"", padding=4 << 20).stat().st_size
    load = "module m path=k.cubin how=data; kernel k module=m; launch k; sleep 60"
    trace = record(f"repeat 24; {load}; end; sync; get module_copies", warnings=ANY)
    assert trace.figure("module_copies") < 64 << 20
    assert trace.totals.lazy_loads_end_ns
    modules = [run.launch.site.kernel.module for run in trace.runs]
    assert [(module.hash, module.size) for module in modules] == [(modules[0].hash, size)] * 24


@pytest.mark.parametrize(("cap", "recorded"), [(None, 8), ("10M", 3), ("1G", 12)])
def test_lazy_loads_are_recorded_up_to_the_cap_on_module_memory(record, tmp_path, cap, recorded):
    write_cubin(tmp_path / "k.cubin", b"", padding=4 << 20)
    script = "repeat 12; library l path=k.cubin; kernel k library=l; launch k; end; sync"
    trace = record(script, TPAGENT_MAX_MODULE_MEMORY=cap)
    assert sum(event.module.lazy for event in trace.module_events) == recorded
    assert bool(trace.totals.lazy_loads_end_ns) == (recorded < 12)
    assert len(trace.runs) == 12


def test_a_load_that_fails_records_no_module(record):
    trace = record("module a; module b path=/nowhere.cubin", output=["CUDA_ERROR_FILE_NOT_FOUND"])
    assert len(trace.module_events) == 1


@pytest.mark.parametrize("kind", ["module", "library"])
@pytest.mark.parametrize("stale_names", [0, 1])
def test_a_reused_function_address_never_inherits_the_old_identity(record, kind, stale_names):
    load = f"{kind} m text=v$i; kernel k {kind}=m name=kernel$i; launch k ns=100+$i; unload-{kind} m"
    trace = record(f"set stale_names {stale_names}; repeat 20; {load}; end; sync")
    assert [run.geometry.name for run in trace.runs] == [f"kernel{i}" for i in range(20)]
    assert len({run.launch.site.function for run in trace.runs}) == 1
    assert [run.launch.site.kernel.name for run in trace.runs] == [f"kernel{i}" for i in range(20)]


def test_a_recompiled_kernel_of_the_same_name_has_its_own_module(record):
    trace = record("repeat 3; module m text=v$i; kernel k module=m; launch k; unload-module m; end; sync")
    assert len({run.launch.site.kernel.module.hash for run in trace.runs}) == 3


def test_a_module_loaded_from_a_file_keeps_the_ir_beside_it(record, tmp_path):
    cubin = write_cubin(tmp_path / "k.cubin", b"module {}")
    (tmp_path / "k.ptx").write_bytes(b".version 8.0")
    (tmp_path / "other.ttir").write_bytes(b"foreign")
    trace = record("module m path=k.cubin; kernel k module=m; launch k; sync")
    module = trace.runs[0].launch.site.kernel.module
    assert module.path == str(cubin)
    assert {file.name: trace.content(file) for file in module.files} == {
        "k.ttir": b"module {}",
        "k.ptx": b".version 8.0",
    }


def test_a_library_loaded_from_a_file_has_its_path_and_hash(record, tmp_path):
    cubin = write_cubin(tmp_path / "k.cubin", b"")
    trace = record("library l path=k.cubin; kernel k library=l; launch k; sync")
    library, lazy = (event.module for event in trace.module_events)
    assert (library.path, library.size, library.hash) == (str(cubin), cubin.stat().st_size, lazy.hash)


def test_names_of_any_bytes_give_valid_json(record):
    trace = record(
        "launch a%22b%0ac%5cd; launch bad%ff%c3; push %fe%22; launch " + "x" * 50_000 + "; pop; sync"
    )
    names = {kernel["name"] for kernel in trace.complete_report()["kernels"]}
    assert names == {'a"b\nc\\d', "bad??", "x" * 50_000}


def test_a_batch_counts_as_its_copies(record):
    trace = record("copy 8; set batch_size 64; copy 4096; launch k; sync")
    copies = trace.complete_report()["copies"]["host_to_device"]
    assert (copies["count"], copies["bytes"]) == (65, 4104)
