"""The kinds of text that requests may hold."""

from typing import Annotated

from pydantic import StringConstraints

# PostgreSQL stores no NUL, and other control characters would act on a terminal.
_ONE_LINE = r"^[^\x00-\x1f\x7f-\x9f]*$"
_LINES = r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$"

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200, pattern=_ONE_LINE)]
Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000, pattern=_LINES)]
Reason = Annotated[Prose, StringConstraints(min_length=1)]
