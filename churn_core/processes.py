"""Keep helper processes from outliving the one that needs them."""

import os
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
    """End this process as soon as process `pid` is gone, however it ended."""
    parent = os.getppid()

    def watch() -> None:
        while is_alive(pid) and (parent != pid or os.getppid() == pid):  # a zombie has no children
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
