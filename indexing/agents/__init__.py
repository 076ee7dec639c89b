"""The agents. Each works on a batch of cases, checks its own work, and retries what failed."""
