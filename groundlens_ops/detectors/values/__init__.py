"""Numbers, amounts, dates, times and codes: find them in a text, and compare them as values."""

from groundlens_ops.detectors.values.comparing import Relation, relate
from groundlens_ops.detectors.values.finding import find_values
from groundlens_ops.detectors.values.records import VALUE, Kind

__all__ = ["VALUE", "Kind", "Relation", "find_values", "relate"]
