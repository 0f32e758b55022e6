"""The error that a user can fix."""


class UserError(Exception):
    """A short message that names the cause and the fix. The command prints it without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows these lines in place of a traceback."""
        return [str(self)]
