"""The verified pairs: read them, validate them, and keep snapshots of them."""
