"""Boards as tables, and their page."""

from pathlib import Path

from fineweb_lab.experiment.results import Board, BoardRow
from fineweb_lab.reporting import pages, wording
from fineweb_lab.reporting.tables import Cell, Table
from fineweb_lab.reporting.wording import compact, count, number, percent


def ranking(board: Board) -> Table:
    if board.published:
        published = [(count(row.rank), row.name, number(row.score)) for row in board.rows]
        return Table(("rank", "corpus", "score"), published, 2)
    rows = [
        (
            *(count(row.rank), could_be(row), row.name, row.experiment, row.source),
            *(score(row), spread(row), count(row.seeds)),
            Cell(compact(row.tokens_kept or 0), row.tokens_kept),
            percent(row.tokens_kept_fraction),
        )
        for row in board.rows
    ]
    columns = ("rank", "could be", "corpus", "experiment", "source", "score", "95%", "seeds")
    return Table((*columns, "tokens", "kept"), rows, 5)


def by_task(board: Board) -> Table:
    tasks = dict.fromkeys(task for row in board.rows for task in row.tasks)
    rows = [
        (row.name, row.experiment, row.source, *(number(row.tasks.get(task)) for task in tasks))
        for row in board.rows
    ]
    return Table(("corpus", "experiment", "source", *tasks), rows, 3)


def could_be(row: BoardRow) -> str:
    if not row.ranks:
        return ""
    return Cell("–".join(dict.fromkeys(map(str, row.ranks))), best=row.ranks[0], worst=row.ranks[1])


def score(row: BoardRow) -> str:
    return Cell("diverged") if row.score is None else number(row.score)


def spread(row: BoardRow) -> str:
    return wording.spread(row.interval)


def write_leaderboard(out: Path, every: list[Board], problems: list[str]) -> None:
    names = ["published" if b.published else f"board-{n}" for n, b in enumerate(every, 1)]
    boards = dict(zip(names, every, strict=True))
    tables = {name: ranking(board) for name, board in boards.items()}
    tables |= {f"{name}-tasks": by_task(b) for name, b in boards.items() if not b.published}
    html = pages.page("leaderboard.html", {}, tables, boards=boards, problems=problems)
    pages.write_page(out, html, {}, tables)
