"""This repository's Dagster assets."""
