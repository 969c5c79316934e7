"""Telling which layout a folder has, and reading it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import get_args

from tivgan.base.errors import DataError
from tivgan.shards.format.settings import LayoutName
from tivgan.shards.format.source import Skipped, Source
from tivgan.shards.layouts.classes import UCF_LIST
from tivgan.shards.layouts.headers import CAPTION_COLUMNS
from tivgan.shards.layouts.labels import class_folders
from tivgan.shards.layouts.table import TABLE_SUFFIXES, TableFile
from tivgan.shards.layouts.text import has_words
from tivgan.shards.layouts.tree import Tree, stem

BY_FOLDERS_ALONE = ("classes", "frames")  # Almost any dataset looks like these, so they come last.

_CAPTIONS_NAME = re.compile("caption|prompt|metadata|description|sentence|annotation", re.IGNORECASE)
_UNREAD_SHEETS = (".xls", ".ods", ".numbers")
_UNREAD_TABLES = (*_UNREAD_SHEETS, ".xml", ".yaml", ".yml", ".pkl", ".pickle", ".arrow")
_NOT_MEDIA = (*TABLE_SUFFIXES, *_UNREAD_TABLES, ".md", ".rst", ".html", ".pdf", ".py", ".sh", ".log", ".npz")
_NO_SUFFIX_NOT_MEDIA = re.compile(r"(^|/)(licen[cs]e|readme|copying|thumbs\.db|desktop\.ini)$", re.IGNORECASE)
_PICTURES_LISTED_SINGLY = 8


def layout(name: str) -> ModuleType:
    return import_module(f"tivgan.shards.layouts.{name}")


def recognise(tree: Tree) -> str:
    names = [name for name in get_args(LayoutName) if layout(name).recognises(tree)]
    stated = [name for name in names if name not in BY_FOLDERS_ALONE]
    if set(stated) == {"kth", "videofolder"}:  # KTH is claimed by file names alone.
        stated.remove("kth")
    if len(stated) > 1:
        raise DataError(
            f"{tree.root} could be laid out as {' or as '.join(stated)}. Which is meant? "
            "Choose with --layout, or name the table with --captions."
        )
    if stated:
        return stated[0]
    if not tree.clips:
        raise DataError(f"{tree.root} holds no videos, folders of frames or uncompressed tars.")
    _refuse_unread_captions(tree)
    if names and (tree.captions_optional or any(label for label, _ in class_folders(tree.clips).values())):
        return names[0]
    raise DataError(
        f"The videos in {tree.root} have no captions. Add a table with `file_name,caption`, put a .txt beside each "
        'video, or sort them into one folder a class. Or pass --captioner to have a model write them, or --template "a '
        'video" to train without text.'
    )


def read_layout(tree: Tree, name: str, folders_are_captions: bool = True) -> list[Source | Skipped]:
    """Every file that could be footage comes back, as a source or with the reason why it is none."""
    found = list(layout(name).scan(tree))
    if name in BY_FOLDERS_ALONE and not folders_are_captions:
        found = [replace(entry, captions=()) if isinstance(entry, Source) else entry for entry in found]
    seen = {entry.name if isinstance(entry, Source) else entry.source for entry in found}
    if name == "tars":
        seen.update(tree.ending_in([".tar"]))
    return [*found, *_left_over(tree, name, seen), *tree.closed]


def _left_over(tree: Tree, name: str, seen: set[str]) -> Iterator[Skipped]:
    for folder, pictures in tree.pictures.items():
        if folder not in seen and len(pictures) > _PICTURES_LISTED_SINGLY:
            yield Skipped(folder, f"its {len(pictures)} still pictures are not read in the {name} layout")
        elif folder not in seen:
            yield from (Skipped(picture, "it is a still picture") for picture in pictures)
        seen.update(pictures)
    videos = set(tree.videos)
    for file in tree.files:
        if file not in seen and not file.lower().endswith(_NOT_MEDIA) and not _NO_SUFFIX_NOT_MEDIA.search(file):
            known = file in videos
            yield Skipped(file, f"the {name} layout has no place for it" if known else "its suffix is no video's")


def _refuse_unread_captions(tree: Tree) -> None:
    """Folder names become captions only when nothing else could be meant."""
    by_folders = f"--layout {'classes' if tree.videos else 'frames'}"
    way_out = "" if tree.captions else f" To do without it, pass {by_folders}."
    for table in tree.tables:
        if UCF_LIST.search(table.path.name.lower()) or not (tree.captions or _could_be_captions(tree, table)):
            continue
        try:
            row = next(table.rows(), None)
        except DataError as error:
            raise DataError(f"{error}{way_out}") from error
        lack = "names none of these videos" if row and table.layout else "has no columns such as `file_name,caption`"
        raise DataError(f"{table.path} looks like a table of captions, but {lack}.{way_out}")
    for name in tree.ending_in((*_UNREAD_TABLES, ".gz")):
        if _CAPTIONS_NAME.search(stem(name)) or name.lower().endswith(_UNREAD_SHEETS):
            raise DataError(
                f"{tree.path(name)} may hold captions, in a format that is not read. Save it as CSV.{way_out}"
            )


def _could_be_captions(tree: Tree, table: TableFile) -> bool:
    if _CAPTIONS_NAME.search(table.path.stem) and not table.layout:
        return True
    if not table.is_text:
        return not table.layout or any(name in table.columns for name in CAPTION_COLUMNS)
    below_header = table.head.partition("\n")[2] if table.layout else ""
    if not has_words(below_header or table.head):
        return False  # Lengths and sizes, or a list of files.
    if table.layout and ("id" not in table.columns or _CAPTIONS_NAME.search(table.path.stem)):
        return True
    names = {name.rpartition("/")[2] for name in tree.clips}
    names |= {own for name in tree.videos if re.search(r"\d", own := stem(name)) and not own.isdigit()}
    mentions_a_clip = not names.isdisjoint(re.split(r"""[\s,;|"'/\\]+""", table.head))
    return mentions_a_clip and not table.path.stem.lower().startswith("readme")
