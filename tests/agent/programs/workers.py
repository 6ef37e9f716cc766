"""Launches before and after multiprocessing workers. Where CUDA allows it, one of them launches too."""

import multiprocessing
import sys
import time


def launch():
    import fake_cuda

    fake_cuda.launch(fake_cuda.kernel("k"))
    fake_cuda.synchronize()


def launch_and_wait():
    """Some workers end with _exit, which loses up to the last second."""
    launch()
    time.sleep(1)


if __name__ == "__main__":
    launch()
    context = multiprocessing.get_context(sys.argv[1])
    for target in [int, int] if sys.argv[1] == "fork" else [int, launch_and_wait]:
        worker = context.Process(target=target)
        worker.start()
        worker.join()
        assert worker.exitcode == 0
    launch()
