import io
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from aaitk.errors import AaitkError
from aaitk.io.ark import MatrixWriter, load_matrix, read_matrices
from aaitk.io.table import read_table

RANDOM = np.random.default_rng(0)
MATRICES = {
    "five": RANDOM.normal(size=(5, 13)).astype(np.float32),
    "long": RANDOM.normal(size=(60, 4)).astype(np.float32),
    "none": np.zeros((0, 0), np.float32),
    "row": np.array([[1, 2.5, 1e-8]], np.float32),
    "说话": np.array([[0], [-3.25]], np.float32),
}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(wspecifier, matrices=MATRICES):
    with MatrixWriter(wspecifier) as writer:
        for key, matrix in matrices.items():
            writer.write(key, matrix)


def assert_reads(rspecifier, matrices=MATRICES, tolerance=0.0):
    found = dict(read_matrices(rspecifier))
    assert list(found) == list(matrices)
    for key, matrix in matrices.items():
        np.testing.assert_allclose(found[key], matrix, rtol=0, atol=tolerance, strict=True)
        assert found[key].flags.writeable


@pytest.mark.parametrize("options", ["ark,scp", "ark,t,scp"])
def test_kaldi_and_aaitk_read_each_other(kaldi, options):
    write(f"{options}:our feats.ark,our feats.scp")
    for ours in ("ark:our feats.ark", "scp:our feats.scp"):
        kaldi(f"copy-feats '{ours}' '{options}:their feats.ark,their feats.scp'")
        for theirs in ("ark:their feats.ark", "scp:their feats.scp"):
            assert_reads(theirs, tolerance=1e-6 if ",t" in options else 0)


def test_binary_archives_are_kaldis_byte_for_byte(kaldi):
    write("ark:ours", {**MATRICES, "zero-rows": np.zeros((0, 7), np.float32)})
    assert kaldi("copy-feats ark:ours ark:-") == Path("ours").read_bytes()


@pytest.mark.parametrize("method", [1, 2, 3, 5])
def test_compressed_matrices_expand_as_in_kaldi(kaldi, method):
    write("ark:plain", {key: matrix for key, matrix in MATRICES.items() if matrix.size})
    kaldi(f"copy-feats --compress=true --compression-method={method} ark:plain ark,scp:small,small.scp")
    kaldi("copy-feats ark:small ark:expanded")
    truth = dict(read_matrices("ark:expanded"))
    assert_reads("ark:small", truth, 2e-6)
    assert_reads("scp:small.scp", truth, 2e-6)


def test_an_empty_compressed_matrix(kaldi):
    write("ark:plain")
    kaldi("copy-feats --compress=true ark:plain ark:small")
    assert_reads("ark:small", tolerance=0.1)


@pytest.mark.parametrize("binary", ["true", "false"])
def test_keyless_cmvn_statistics(kaldi, binary):
    frames = MATRICES["long"].astype(float)
    write("ark:feats", {"a": frames})
    kaldi(f"compute-cmvn-stats --binary={binary} ark:feats cmvn")
    truth = [[*frames.sum(0), len(frames)], [*(frames**2).sum(0), 0]]
    np.testing.assert_allclose(load_matrix("cmvn"), truth, rtol=1e-5)


@pytest.mark.parametrize("options", ["ark", "ark,t"])
def test_vectors_and_gaps_pass_through_kaldi(kaldi, options):
    vectors = {"v": np.array([1, np.nan, -2.5, np.inf], np.float32)}
    write(f"{options}:ours", vectors)
    kaldi(f"copy-vector ark:ours {options}:theirs")
    assert_reads("ark:theirs", vectors)


@pytest.mark.parametrize("part", ["[2:9]", "[2:9,1:2]", "[:,3:3]", "[50:61]"])
def test_ranges_are_kaldis(kaldi, part):
    write("ark,scp:a.ark,a.scp")
    Path("part.scp").write_text(f"long {read_table(Path('a.scp'))['long']}{part}\n")
    kaldi("copy-feats scp:part.scp ark:truth")
    assert_reads("scp:part.scp", dict(read_matrices("ark:truth")))


@pytest.mark.parametrize("part", ["[9:2]", "[0:70]", "[0:1,0:4]", "[60:61]"])
def test_a_range_outside_the_matrix(part):
    write("ark,scp:a.ark,a.scp")
    with pytest.raises(AaitkError, match="range does not fit"):
        load_matrix(read_table(Path("a.scp"))["long"] + part)


@given(arrays(np.float32, array_shapes(max_dims=2)), st.sampled_from(["ark", "ark,t"]))
def test_any_floats_come_back_exactly(tmp_path_factory, array, options):
    path = tmp_path_factory.getbasetemp() / "floats.ark"
    write(f"{options}:{path}", {"a": array, "b": array})
    assert_reads(f"ark:{path}", {"a": array, "b": array})


def test_pipes_both_ways():
    write("ark:| gzip -c > 'a b.gz'")
    assert_reads("ark,s,cs:gunzip -c 'a b.gz' |")


@pytest.mark.parametrize(
    "command", ["cat absent", "cat a.ark absent", "head -c 40 a.ark; cat absent", "cat absent | cat"]
)
def test_a_failed_input_command_is_reported_with_its_message(command):
    write("ark:a.ark")
    with pytest.raises(AaitkError, match="failed with status 1: cat: absent"):
        list(read_matrices(f"ark:{command} |"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("cat >/dev/null; echo full >&2; exit 3", "status 3: full"),
        ("false", "status 1"),
        ("true", "before it had read"),
    ],
)
def test_a_failed_output_command(command, cause):
    with pytest.raises(AaitkError, match=cause):
        write(f"ark:| {command}", {"big": np.zeros((9999, 40))})


def test_a_reader_can_leave_an_endless_command():
    entries = read_matrices("ark:yes 'a [ 1 2 ]' |")
    assert next(entries)[1].tolist() == [1, 2]
    entries.close()


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize(
    "entry", [b"PKL" + pickle.dumps(Touch()), b"NPY\1\0", b"RIFF\0\0\0\0WAVE", b"\0B\4\1\0\0\0\4\7\0\0\0", b"1 2 3\n"]
)
def test_entries_that_are_not_matrices_are_refused_unread(entry):
    Path("a.ark").write_bytes(b"key " + entry)
    with pytest.raises(AaitkError, match="entry key: not a Kaldi float matrix"):
        list(read_matrices("ark:a.ark"))
    with pytest.raises(AaitkError, match="not a Kaldi float matrix"):
        load_matrix("a.ark:4")
    assert not Path("ran").exists()


@pytest.mark.parametrize("location", ["| touch ran", "touch ran |:4", "$(touch ran):4", Path("touch ran |")])
def test_only_a_final_bar_makes_a_command(location):
    with pytest.raises(AaitkError, match="cannot read"):
        load_matrix(location)
    assert not Path("ran").exists()
    assert load_matrix("echo '[ 1 2.5 ]' |").tolist() == [1, 2.5]


@pytest.mark.parametrize("options", ["ark", "ark,t"])
@pytest.mark.parametrize("array", [np.ones(3), np.ones((2, 2))])
def test_an_archive_cut_at_any_byte_is_refused(options, array):
    write(f"{options}:a.ark", {"key": array})
    content = Path("a.ark").read_bytes().removesuffix(b"\n")
    for size in range(1, len(content)):
        Path("a.ark").write_bytes(content[:size])
        with pytest.raises(AaitkError, match="ends in the middle"):
            list(read_matrices("ark:a.ark"))


def test_a_damaged_size_is_refused_at_once():
    Path("a.ark").write_bytes(b"key \0BFM " + struct.pack("<bibi", 4, 2**30, 4, 2**30))
    with pytest.raises(AaitkError, match="limit of 4 GiB"):
        list(read_matrices("ark:a.ark"))


def test_text_as_an_editor_saves_it(monkeypatch):
    content = b"\xef\xbb\xbf\r\na\t[\r\n 1 2.5\r\n\r\n 3\t4 ] \r\n\r\nb [ 5 ]"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_reads("ark,t:-", {"a": np.float32([[1, 2.5], [3, 4]]), "b": np.float32([5])})


def test_permissive_reading_skips_and_says_so(caplog):
    write("ark,scp:a.ark,a.scp")
    Path("a.scp").write_text("lost absent.ark:5\n" + Path("a.scp").read_text())
    with pytest.raises(AaitkError, match="a.scp, entry lost: cannot read absent.ark"):
        list(read_matrices("scp:a.scp"))
    assert_reads("scp,p:a.scp")
    assert "Skipped lost" in caplog.text


@pytest.mark.parametrize("error", [KeyboardInterrupt(), FileNotFoundError("the caller's own")])
def test_a_failed_run_leaves_the_old_files(error):
    write("ark,scp:a.ark,a.scp")
    with pytest.raises(type(error)), MatrixWriter("ark,scp:a.ark,a.scp") as writer:
        writer.write("new", np.ones((2, 2)))
        raise error
    assert_reads("scp:a.scp")
    assert sorted(path.name for path in Path().iterdir()) == ["a.ark", "a.scp"]


def test_awkward_paths(monkeypatch):
    folder = Path("| a, b:12 [1] 数据")
    with MatrixWriter.to_files(folder / "a.ark", folder / "a.scp") as writer:
        writer.write("five", MATRICES["five"])
        with pytest.raises(AaitkError, match="no spaces"):
            writer.write("two words", MATRICES["five"])
    monkeypatch.chdir(folder)
    assert_reads("scp:a.scp", {"five": MATRICES["five"]})


@pytest.mark.parametrize("specifier", ["a.ark", "ark:", "ark,x:a", "ark,scp:a", "scp,ark:a,b", "ark,scp:-,b"])
def test_a_bad_specifier(specifier):
    with pytest.raises(AaitkError, match="cannot write to"):
        write(specifier)
    with pytest.raises(AaitkError, match="cannot read from"):
        list(read_matrices(specifier))
