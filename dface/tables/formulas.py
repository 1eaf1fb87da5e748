"""The apostrophe that keeps a cell as text in a spreadsheet, put on and taken off."""

import re

# Text that starts like a formula, or has white space at an end, which reading would strip. Apostrophes
# in front of such text get one more, so that taking one off always gives the original.
_NEEDS_GUARD = re.compile(r"'*[=+\-@\s]|.*\s\Z", re.DOTALL)


def guard(text: str) -> str:
    """Return the cell to write for `text`."""
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def unguard(cell: str) -> str:
    """Return the text of a cell: what was given to `guard`, or else the cell without its padding."""
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell, 1) else cell.strip()
