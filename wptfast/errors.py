"""The error that the command line prints as one line."""


class InputError(ValueError):
    """A mistake in what the user gave: a file, a setting or a run folder. The message names the cause."""
