"""What a command says: logs, progress and results."""
