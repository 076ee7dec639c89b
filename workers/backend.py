"""Celery's Redis backend without the subscriptions that it leaks for every chord member.

The price: `AsyncResult.get()` never wakes up. Nothing here waits for a task.
"""

from typing import Any

from celery.backends.redis import RedisBackend


class QuietBackend(RedisBackend):  # type: ignore[misc]
    def add_pending_result(
        self, result: Any, weak: bool = False, start_drainer: bool = True
    ) -> Any:
        return result

    def remove_pending_result(self, result: Any) -> Any:
        return result

    def on_task_call(self, producer: Any, task_id: str) -> None:
        pass
