"""The long-running processes, who may use them, and the check of an installation."""
