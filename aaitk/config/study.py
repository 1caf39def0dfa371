"""The schema of `conf/papers/*.yaml`: tables of systems, to be run as one sweep."""

from pydantic import Field

from aaitk.config.base import Settings


class StudyRow(Settings):
    conf: str
    set: str = ""  # one key=value
    against: str = ""  # the `conf` of the row that this one is tested against; by default the first row
    published: tuple[str, str] | None = None  # RMSE and PCC, as printed


class StudyTable(Settings):
    title: str
    rows: tuple[StudyRow, ...] = Field(min_length=1)


class StudyFigure(Settings):
    title: str
    confs: tuple[str, ...] = Field(min_length=1)
    channels: tuple[str, ...] = Field(min_length=1)  # those that the corpus has are drawn


class Study(Settings):
    title: str
    note: str = ""
    paper_protocol: bool = False  # also give the scores of the `paper` protocol
    tables: tuple[StudyTable, ...] = Field(min_length=1)
    figure: StudyFigure | None = None
