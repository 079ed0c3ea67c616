"""Entailment."""
