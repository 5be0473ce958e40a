"""Keeps a spreadsheet from running the text of a CSV file as a formula."""

import re

# A spreadsheet runs text that starts like this, quoted or not. A signed number is harmless.
FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+\-]\d+(\.\d+)?$"


def spreadsheet_text(text: str) -> str:
    return f"'{text}" if re.match(FORMULA, text) and not re.match(_NUMBER, text) else text
