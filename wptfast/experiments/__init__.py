"""Experiments: settings whose trials are stored, laid out as tables beside the published figures."""
