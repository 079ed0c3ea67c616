"""Temporary local storage, for work that does not fit in memory."""
