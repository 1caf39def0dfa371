import shlex
import subprocess
import sys

from aaitk.__main__ import main


def test_between_two_of_kaldis_programs(kaldi):
    source = r"printf 'a [\n 1 2.5\n 3 4 ]\n' | copy-feats ark:- ark:-"
    copied = kaldi(f"{source} | '{sys.executable}' -m aaitk copy-feats ark:- ark,t:- | copy-feats ark:- ark:-")
    assert copied == kaldi(source)


def test_from_text_to_binary_and_back(tmp_path):
    text, binary, again = (tmp_path / name for name in ("my feats.txt", "my feats.ark", "again.txt"))
    text.write_text("a [\n 1 2.5 ]\n")
    assert main(["copy-feats", f"ark:{text}", f"ark:{binary}"]) == 0
    assert binary.read_bytes().startswith(b"a \0BFM ")
    assert main(["copy-feats", f"ark:{binary}", f"ark,t:{again}"]) == 0
    assert again.read_text() == "a  [\n  1.0 2.5 ]\n"


def test_bad_input_writes_nothing(tmp_path, capsys):
    for source, cause in [("ark:true |", "holds no matrices"), ("ark:echo a [ 1 ]; false |", "status 1")]:
        assert main(["copy-feats", source, f"ark,scp:{tmp_path}/a.ark,{tmp_path}/a.scp"]) == 1
        assert cause in capsys.readouterr().err
        assert not list(tmp_path.iterdir())


def test_a_reader_that_stops_early_gets_no_complaint(tmp_path):
    (tmp_path / "in.txt").write_text("".join(f"u{number} [ {'1 ' * 100}]\n" for number in range(2000)))
    command = f"{shlex.quote(sys.executable)} -m aaitk copy-feats ark:in.txt ark,t:- | head -c 2"
    done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("u0", "")
