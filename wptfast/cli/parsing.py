"""Mistakes in the arguments, as one line like every other mistake."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

from wptfast.errors import InputError


@contextmanager
def one_line_errors(command: str) -> Iterator[None]:
    """tyro draws a box and exits, and has no public hook for that. The box's first paragraph names the mistake."""
    box = io.StringIO()
    try:
        with redirect_stderr(box):
            yield
    except SystemExit as stop:
        if not stop.code:
            raise
        text = re.sub(r"\x1b\[[0-9;]*m", "", box.getvalue())
        lines = "\n".join(line.strip("│|─- ") and line.strip("│| ") for line in text.splitlines()[1:-1])
        mistake = " ".join(lines.split("\n\n")[0].split()).rstrip(".")
        raise InputError(f"{mistake}; see `{command} --help`") from None
