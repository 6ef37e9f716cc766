"""Launches before and after multiprocessing workers. Where CUDA allows it, one of them launches too."""

import multiprocessing
import sys


def launch():
    import fake_cuda

    fake_cuda.launch(fake_cuda.kernel("k"))
    fake_cuda.synchronize()


if __name__ == "__main__":
    launch()
    context = multiprocessing.get_context(sys.argv[1])
    for target in [int, int] if sys.argv[1] == "fork" else [int, launch]:
        worker = context.Process(target=target)
        worker.start()
        worker.join()
        assert worker.exitcode == 0
    launch()
