"""Makes the arrays in `groundlens_ops/detectors/shipped` from public data. See docs/training.md."""
