"""The size of a page."""

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import PAGE_ITEMS

DEFAULT_ITEMS = 100


def page_size(limit: int | None, field: str = "limit", default: int = DEFAULT_ITEMS) -> int:
    if limit is not None and limit < 1:
        raise UserError("invalid", f"{field} must be at least 1.", field=field)
    return min(limit or default, PAGE_ITEMS)
