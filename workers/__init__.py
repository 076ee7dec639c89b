"""The Celery app, its queues, per-process resources and the private local cluster."""
