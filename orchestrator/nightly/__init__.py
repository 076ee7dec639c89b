"""Each night's new and changed records, from their source to the delivered files."""
