"""The mathematics, on NumPy arrays. Vectors lie along the last axis. No I/O."""
