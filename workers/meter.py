"""The tokens that a job has spent, counted in Redis for all workers of the llm queue."""

from dataclasses import dataclass

import redis

from workers.board import LEASE


@dataclass(frozen=True)
class SharedMeter:
    client: redis.Redis
    job: str

    @property
    def _key(self) -> str:
        return f"schlagwerk:tokens:{self.job}"

    def __call__(self, tokens: int) -> int:
        with self.client.pipeline() as pipeline:
            pipeline.incrby(self._key, tokens)
            pipeline.expire(self._key, LEASE)
            return int(pipeline.execute()[0])

    def restore(self, tokens: int) -> None:
        """Redis may have lost the count, and the ledger knows what finished batches have spent."""
        with self.client.pipeline() as pipeline:
            pipeline.set(self._key, tokens, nx=True)
            pipeline.expire(self._key, LEASE)
            pipeline.execute()
