"""Writing a study's report: its page, its figures and its tables."""

import json
import math
from pathlib import Path

from hpo.analysis import cross_check
from hpo.analysis.findings import Importance
from hpo.analysis.importance import study_importance
from hpo.analysis.report import Report
from hpo.analysis.report_charts import CHART_NAME
from hpo.analysis.report_frames import report_frames
from hpo.analysis.tables import StudyTables
from hpo.files import replacing, write_csv


def build_report(
    tables: StudyTables, importance: Importance | None = None, *, cross_checked: bool = False
) -> Report:
    if cross_checked:
        cross_check.check_installed()
    importance = importance or study_importance(tables)
    theirs = cross_check.cross_check(tables, importance) if cross_checked else None
    return Report(tables, importance, theirs)


def write_page(report: Report, path: Path) -> None:
    with replacing(path) as draft:
        draft.write_text(report.page(), encoding="utf-8", errors="replace")


def write_figures(report: Report, folder: Path, kind: str) -> list[Path]:
    files = {folder / f"{name}.{kind}": chart for name, chart in report.charts.items()}
    for path, chart in files.items():
        with replacing(path) as draft:
            draft.write_bytes(chart.file(kind))
    for path in set(folder.glob(f"*.{kind}")) - files.keys():
        if CHART_NAME.fullmatch(path.stem):  # an earlier report's, which no longer holds
            path.unlink()
    return list(files)


def write_tables(report: Report, folder: Path, kind: str) -> list[Path]:
    files = {folder / f"{name}.{kind}": frame for name, frame in report_frames(report).items()}
    for path, frame in files.items():
        if frame.empty:
            path.unlink(missing_ok=True)  # an earlier report's
            continue
        with replacing(path) as draft:
            if kind == "csv":
                write_csv(frame, draft)
            else:  # pandas' own JSON rounds numbers
                is_valid = frame.notna() & ~frame.isin([math.inf, -math.inf])
                rows = frame.astype(object).where(is_valid, None).to_dict("records")
                draft.write_text(json.dumps(rows, indent=1), encoding="utf-8")
    return [path for path, frame in files.items() if not frame.empty]
