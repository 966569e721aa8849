"""Scoring a trained network, and the report of a run."""
