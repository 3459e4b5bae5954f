"""A process that holds a solver, and runs one step of a chain at a time.

Each has a connection of its own, so its death is seen as the end of that connection and touches no other step.
joblib's pool is shared: it can hang or fail when several threads use it while a worker dies.
"""

import os
import pickle
import subprocess
import sys
import traceback
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

import cloudpickle

from churn_core.processes import exit_with

_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class WorkerDiedError(Exception):
    pass


class WorkerProcess:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(os.getpid())],
                env=os.environ | dict.fromkeys(_THREAD_COUNTS, "1") | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # only the parent gets Ctrl-C
            )
        self._has_solver = False

    def step(self, solver: Any, *step: Any) -> Any:
        """Return `solver.step(*step)`, or raise its error. The solver is sent with the first step only."""
        request = cloudpickle.dumps((None if self._has_solver else solver, step))
        try:
            self._connection.send_bytes(request)
            del request
            reply = self._connection.recv_bytes()
        except (EOFError, OSError) as error:
            raise WorkerDiedError from error
        if isinstance(result := pickle.loads(reply), Exception):
            raise result
        self._has_solver = True
        return result

    def end(self) -> None:
        self._process.kill()
        self._process.wait()


def _serve(connection: Connection) -> None:
    from sklearn.exceptions import ConvergenceWarning

    solver: Any = None
    while True:
        request = connection.recv_bytes()
        try:
            sent, step = pickle.loads(request)
            del request
            solver = solver if sent is None else sent
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the parent's fits report it
                result = solver.step(*step)
        except Exception as error:
            error.add_note(traceback.format_exc())
            result = error
        connection.send_bytes(cloudpickle.dumps(result))


if __name__ == "__main__":
    os.set_inheritable(descriptor := int(sys.argv[1]), False)  # a learner's own children must not keep it open
    exit_with(int(sys.argv[2]))
    with suppress(EOFError, OSError):  # the parent has gone
        _serve(Connection(descriptor))
