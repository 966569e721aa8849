"""Recordings in folders, and folders with one subfolder per class."""

import os
import re
from pathlib import Path

from wptfast.data.manifest import Entry
from wptfast.data.readers import has_known_suffix
from wptfast.errors import InputError

_HIDDEN = re.compile(r"\.|~\$|__|thumbs\.db$|desktop\.ini$", re.IGNORECASE)
_SIDES = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?)[ _-]?(set|data)?", re.IGNORECASE)
_RUN_SUFFIXES = {".json", ".safetensors", ".html", ".onnx"}
_PAPERWORK = re.compile(r"readme|licen[cs]e|notes?|manifest", re.IGNORECASE)


def find_recordings(folder: str | os.PathLike[str]) -> list[Path]:
    """The files of a known format in and below `folder`, sorted, without hidden files, READMEs and manifests."""
    return [path for path in _files(Path(folder)) if _is_recording(path)]


def list_class_folders(folder: Path) -> tuple[list[Entry], list[str]]:
    """An entry for each recording below each subfolder, which names its class, and a note of the files passed over."""
    subfolders = [path for path in sorted(folder.iterdir()) if path.is_dir() and not _HIDDEN.match(path.name)]
    classes = [path for path in subfolders if not _holds_only_runs(path)]
    if not classes:
        raise InputError(f"{folder} has neither one subfolder per class nor a manifest.csv")
    if all(_SIDES.fullmatch(path.name) for path in classes):
        raise InputError(
            f"the subfolders of {folder} ({', '.join(path.name for path in classes)}) are sides of a split, not "
            "classes; train on the one that holds the class folders, and give the others to `wptfast evaluate --data`"
        )
    entries = []
    for subfolder in classes:
        paths = find_recordings(subfolder)
        if not paths:
            raise InputError(f"class {subfolder.name!r} has no recordings of a known format in {subfolder}")
        entries += [Entry(path, subfolder.name) for path in paths]
    unused = sorted(set(_files(folder)) - {entry.path for entry in entries})
    names = ", ".join(str(path.relative_to(folder)) for path in unused[:5])
    note = f"{len(unused)} file(s) passed over, being outside a class folder or not recordings, such as {names}."
    return entries, [note] if unused else []


def _files(folder: Path) -> list[Path]:
    files = []
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = [name for name in subfolders if not _HIDDEN.match(name)]
        files += [Path(parent, name) for name in names if not _HIDDEN.match(name)]
    return sorted(files)


def _holds_only_runs(folder: Path) -> bool:
    """Training started in the data's folder leaves runs/ beside the classes."""
    files = _files(folder)
    return any(path.name == "config.json" for path in files) and {path.suffix for path in files} <= _RUN_SUFFIXES


def _is_recording(path: Path) -> bool:
    return has_known_suffix(path) and not _PAPERWORK.fullmatch(path.stem)
