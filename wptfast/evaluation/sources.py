"""Recordings' names as tables show them."""

import os
from collections.abc import Iterable


def short_names(sources: Iterable[str]) -> dict[str, str]:
    """Maps each path to itself without the folder that all of them share."""
    sources = list(sources)
    shared = os.path.commonprefix(sources).rfind(os.sep) + 1  # noqa: RUF071
    return {source: source[shared:] for source in sources}
