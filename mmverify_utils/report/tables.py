"""Tables as files. Text stays text, in a spreadsheet and in LaTeX."""

import pandas as pd


def to_csv(table: pd.DataFrame) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    safe = table.replace(r"^(?=[=+\-@\t\r])(?!-?[\d.]+$)", "'", regex=True)
    return safe.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def exports(table: pd.DataFrame) -> dict[str, str]:
    styled = table.style.hide().format(escape="latex", precision=1, na_rep="").format_index(escape="latex", axis=1)
    return {"csv": to_csv(table), "tex": styled.to_latex(hrules=True)}
