"""What the scores and the store say about a system's health."""
