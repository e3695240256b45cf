"""One page of a long list, narrowed by the request's `find` and chosen by its `page`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from flask import request

PAGE_ROWS = 50

Row = TypeVar("Row")


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: Sequence[Row]
    number: int  # from 1
    pages: int
    found: int  # on all pages
    find: str
    is_searchable: bool

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_ROWS + 1


def page_of(rows: Sequence[Row], name: Callable[[Row], str]) -> Page[Row]:
    find = request.args.get("find", "").strip()
    found = [row for row in rows if find.casefold() in name(row).casefold()]
    pages = max(1, math.ceil(len(found) / PAGE_ROWS))
    number = min(max(1, request.args.get("page", 1, type=int)), pages)
    shown = found[(number - 1) * PAGE_ROWS : number * PAGE_ROWS]
    return Page(shown, number, pages, len(found), find, bool(find) or len(rows) > PAGE_ROWS)
