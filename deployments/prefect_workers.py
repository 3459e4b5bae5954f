"""Free the workers that sent an earlier call's events and logs to Prefect."""

import atexit


def release_stopped_workers() -> None:
    """Drop what Prefect's stopped workers still hold: their connections, events and the flow run's context.

    The only way to flush a worker is to stop it, so each call starts new ones. Each registers three hooks for the
    process's exit, which would keep several MB alive until then. Prefect has no public way to remove them.
    """
    from prefect._internal.concurrency.services import _active_services
    from prefect._internal.concurrency.threads import get_global_loop

    for worker in list(_active_services):
        if not (worker._done_event and worker._done_event.is_set()):
            continue
        _active_services.discard(worker)
        hooks = get_global_loop()._on_shutdown
        for hook in [hook for hook in hooks if hook.fn == worker.drain]:
            hooks.remove(hook)
        atexit.unregister(worker._queue_get_thread.shutdown)
        # The hook in `threading` cannot be removed, so the worker stays, but with nothing large in it.
        for name in ("_client", "_orchestration_client", "_context_cache", "_queue_get_thread"):
            vars(worker).pop(name, None)
