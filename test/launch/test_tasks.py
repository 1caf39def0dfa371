import pytest

from aaitk.launch.process import Stop
from aaitk.launch.request import Task
from aaitk.launch.tasks import Follower, describe_failure, exit_code, run_task

ENDED = "# Ended (code 1) at noon, elapsed time 0 seconds\n"


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "it never started"),
        ("# prog\nepoch 1\n", "it ended without recording success"),
        ("# prog\nerror rate 3\nno space left\n" + ENDED, "no space left"),
        ("# prog\nValueError: bad\nsrun: error: task 0\n" + ENDED, "ValueError: bad"),
        ("# prog\n5%\raaitk train: error: NaN\nChildFailedError: rank 0\n" + ENDED, "aaitk train: error: NaN"),
        ("# prog\n# Finished at noon with status 3\n", "exit code 3"),
    ],
)
def test_the_most_telling_line_is_the_cause(tmp_path, text, cause):
    log = tmp_path / "a.log"
    log.write_text(text)
    assert describe_failure({4: log}, 9).startswith(f"task 4 failed: {cause}")


def test_the_closing_lines_do_not_join_unfinished_output(tmp_path):
    log = tmp_path / "a.log"
    assert not run_task(Task(1, log, "printf 50; exit 7"), 1, Stop())
    assert "\n50\n# Accounting: time=" in log.read_text()
    assert exit_code(log) == 7


def test_a_follower_shows_the_same_however_the_log_is_cut(tmp_path, capsys):
    log = tmp_path / "a.log"
    show_news = Follower(log)
    with log.open("wb", buffering=0) as file:
        for byte in "# prog\n#\n\r█ 1\r## 2\n舌 # 3\n# Ended\n".encode():
            file.write(bytes([byte]))
            show_news()
    assert capsys.readouterr().err == "\r█ 1\r## 2\n舌 # 3\n"
    log.write_text("again\n")
    show_news()
    assert capsys.readouterr().err == "again\n"
