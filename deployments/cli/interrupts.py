"""Make Ctrl-C and SIGTERM end the command within seconds, whatever it is doing."""

import os
import signal
import threading
import time

GRACE_SECONDS = 3.0
_STOPS = (signal.SIGINT, signal.SIGTERM)


def stop_promptly() -> None:
    """Give the command a moment to clean up, then exit regardless.

    Python cannot interrupt a fit inside a C library, so a thread watches for the signal. Servers
    and workers stop by themselves when this process is gone.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for stop in _STOPS:
        signal.signal(stop, signal.default_int_handler)

    def watch() -> None:
        while (received := os.read(reader, 1)[0]) not in _STOPS:
            pass
        time.sleep(GRACE_SECONDS)
        os.write(2, b"\x1b[?25h\nStopped.\n" if os.isatty(2) else b"Stopped.\n")  # show the cursor again
        os._exit(128 + received)

    threading.Thread(target=watch, daemon=True).start()
