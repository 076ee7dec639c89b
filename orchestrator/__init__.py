"""The MetaAgent's canvas, jobs and their ledger."""
