"""The gate: count a scored table, test it, remember it, and report on it.

The package is not called `gate`, which would hide the function `groundlens_ops.gate`.
"""
