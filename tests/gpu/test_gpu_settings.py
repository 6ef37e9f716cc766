"""Settings with a real PyTorch on a GPU, where the backward pass has a thread of its own."""

import json
import sys

from support.command import tpagent

TRAINING = """
import sys, torch, torch._dynamo
from torch.utils._python_dispatch import TorchDispatchMode
class Passing(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        return function(*arguments, **keywords or {})
sys.stdin.read()  # The programs import together, and use the GPU in turn.
model = torch.nn.Sequential(*(torch.nn.Conv2d(32, 32, 3, padding=1) for _ in range(6))).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.0)
torch.backends.cudnn.benchmark = "benchmark" in sys.argv
if "debug" in sys.argv:
    torch.autograd.set_detect_anomaly(True)
    Passing().__enter__()
for step in range(24):
    size = 64 + step * ("benchmark" in sys.argv)
    model(torch.ones(4, 32, size, 64, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()
torch.cuda.synchronize()
"""


def test_settings_are_recorded_and_named(lab, note):
    cases = {"plain": {}, "benchmark": {}, "debug": {"CUDA_LAUNCH_BLOCKING": 1}}
    started = {name: lab.start(name, [sys.executable, "-c", TRAINING, name], **cases[name]) for name in cases}
    runs = {name: program.finish().recording for name, program in started.items()}
    reports = {name: run.report() for name, run in runs.items()}
    note(str({name: value for name, value in reports["plain"]["settings"].items() if value}))
    assert {"torch", "cudnn", "cublas", "cpus", "driver"} <= reports["plain"]["settings"].keys()
    assert reports["plain"]["costly_settings"] == reports["benchmark"]["costly_settings"] == []
    assert {setting["name"]: setting["value"] for setting in reports["debug"]["costly_settings"]} == {
        "CUDA_LAUNCH_BLOCKING": "1",
        "torch.autograd.detect_anomaly": "True",
        "torch.dispatch_mode": "Passing",
    }
    for name, cause in [
        ("benchmark", "torch.backends.cudnn.benchmark is True"),
        ("debug", "CUDA_LAUNCH_BLOCKING is 1"),
    ]:
        found = json.loads(tpagent("diff", runs["plain"].folder, runs[name].folder, "--json").stdout)
        titles = [finding["title"] for finding in found["findings"]]
        note(str(titles))
        assert any(title.startswith(cause) for title in titles)
