"""Where work runs: threads, processes or a cluster. It loads no NumPy, so workers can start early."""

import atexit
import gc
import os


def own_process() -> None:
    """Tune a process that runs only lmep."""
    # Searching the imported modules for garbage, as they load and at exit, costs a fifth of a search.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # By default an idle thread of OpenBLAS spins for a tenth of a second, on a core that a worker needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
