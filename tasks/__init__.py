"""One thin Celery task for each agent."""
