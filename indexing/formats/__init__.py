"""Reading records and writing results."""
