"""The result of reading a table: its valid rows, and a report on the others."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Message, Problem, join_messages
from geobaseline.core.progress import NotifyCallback

MAX_LISTED_PROBLEMS = 10


@dataclass
class Table:
    """The valid rows of a table, and a report on the rows that were skipped.

    Attributes:
        frame: The valid rows, indexed by the row numbers that the user sees in the file.
        problems: A message for each invalid row, which also has `file`, `row` and `cause` fields.
        without_position: The number of rows that have no coordinates.
        notes: Informational messages about how the file was read.
    """

    frame: pd.DataFrame
    problems: list[Problem] = field(default_factory=list)
    without_position: int = 0
    notes: list[str] = field(default_factory=list)

    def strict(self) -> pd.DataFrame:
        """Return the rows, requiring that none was invalid.

        Returns:
            `frame`.

        Raises:
            InputError: If there are `problems`. The message lists the first ten.
        """
        if not self.problems:
            return self.frame
        lines: list[str] = [*self.problems[:MAX_LISTED_PROBLEMS]]
        if len(self.problems) > MAX_LISTED_PROBLEMS:
            lines.append(f"… and {len(self.problems) - MAX_LISTED_PROBLEMS:,} more.")
        raise InputError(join_messages("\n", lines))

    def require_valid_rows(self, path: Path, notify: NotifyCallback) -> pd.DataFrame:
        """Return the rows as `strict` does, and report the notes as `report_notes` does.

        Args:
            path: The file that the table was read from.
            notify: Called with each note.

        Returns:
            `frame`.

        Raises:
            InputError: If there are `problems`.
        """
        rows = self.strict()
        self.report_notes(path, notify)
        return rows

    def report_notes(self, path: Path, notify: NotifyCallback) -> None:
        """Report `notes`, and the number of rows without coordinates if there are any.

        Args:
            path: The file that the table was read from.
            notify: Called with each note.
        """
        for note in self.notes:
            notify(note)
        if self.without_position:
            notify(Message(t"{path}: rows that state no position: {self.without_position:,}."))
