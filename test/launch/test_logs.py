import pytest

from aaitk.launch.logs import describe_failure, end_log, exit_code, show_news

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
    log.write_text("50%")
    end_log(log, 7, seconds=2, threads=1)
    assert log.read_text().startswith("50%\n# Accounting: time=2 threads=1\n")
    assert exit_code(log) == 7


def test_a_follower_shows_the_same_however_the_log_is_cut(tmp_path, capsys):
    log = tmp_path / "a.log"
    shown = 0
    with log.open("wb", buffering=0) as file:
        for byte in "# prog\n#\n\r█ 1\r## 2\n舌 # 3\n# Ended\n".encode():
            file.write(bytes([byte]))
            shown = show_news(log, shown)
    assert capsys.readouterr().err == "\r█ 1\r## 2\n舌 # 3\n"
    log.write_text("again\n")
    show_news(log, shown)
    assert capsys.readouterr().err == "again\n"
