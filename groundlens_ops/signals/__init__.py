"""What can be measured on a row before any calibration: vectors, support and entailment."""
