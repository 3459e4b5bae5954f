"""Keep helper processes from outliving the one that needs them."""

import gc
import os
import pickle
import signal
import threading
import time


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:  # it belongs to another user
        pass
    return True


def exit_with(pid: int) -> None:
    """End this process as soon as process `pid` is gone, however that went."""
    parent = os.getppid()

    def watch() -> None:
        while is_alive(pid) and (parent != pid or os.getppid() == pid):  # a zombie has no children
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def start_worker(setup: bytes, parent: int) -> None:
    """Initialize a pool's worker by calling a pickled function.

    The parent waits until its child has read these arguments. They are bytes, and this module is
    light, so that it does not also wait for the imports that unpickling needs.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    exit_with(parent)
    gc.disable()
    pickle.loads(setup)()
    gc.freeze()  # the pool collects garbage every second, and need not scan the imports
    gc.enable()
