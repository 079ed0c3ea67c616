"""A domain's calibration: how it is fitted, checked, stored and applied."""
