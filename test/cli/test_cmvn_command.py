from pathlib import Path

import numpy as np
import pytest
from kaldi_agreement import assert_same_features

from aaitk.__main__ import main
from aaitk.io.ark import MatrixWriter, read_matrices


def cmvn(arguments):
    return main(["cmvn", *arguments.split()])


def write(name, **matrices):
    with MatrixWriter(f"ark:{name}") as writer:
        for key, matrix in matrices.items():
            writer.write(key, np.asarray(matrix, np.float32))


@pytest.fixture(autouse=True)
def features(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    write("feats.ark", **{key: rng.normal(9 * n, n + 1, (50 + n, 13)) for n, key in enumerate(["a1", "a2", "b1"])})
    Path("spk2utt").write_text("a a1 a2\nb b1\n")
    Path("utt2spk").write_text("a1 a\na2 a\nb1 b\n")


@pytest.mark.parametrize("norm_vars", ["", "--norm-vars"])
@pytest.mark.parametrize(
    ("prefix", "spk2utt", "utt2spk"),
    [("ark:", "--spk2utt=ark:spk2utt", "--utt2spk=ark:utt2spk"), ("ark:", "", ""), ("", "", "")],
    ids=["speaker", "utterance", "global"],
)
def test_each_side_applies_the_others_statistics(kaldi, norm_vars, prefix, spk2utt, utt2spk):
    kaldi(f"compute-cmvn-stats {spk2utt} ark:feats.ark {prefix}kaldi.stats")
    assert cmvn(f"compute {spk2utt} ark:feats.ark {prefix}our.stats") == 0
    kaldi(f"apply-cmvn {norm_vars} {utt2spk} {prefix}our.stats ark:feats.ark ark:kaldi.ark")
    assert cmvn(f"apply {norm_vars} {utt2spk} {prefix}kaldi.stats ark:feats.ark ark:ours.ark") == 0
    assert_same_features("ours.ark", "kaldi.ark")


@pytest.mark.parametrize("stats", ["ark:stats", "stats"])
def test_a_constant_column_and_an_empty_matrix_pass_through(stats):
    write("feats.ark", empty=np.zeros((0, 2)), full=[[1, 7], [5, 7]])
    assert cmvn(f"compute ark:feats.ark {stats}") == 0
    assert cmvn(f"apply --norm-vars {stats} ark:feats.ark ark:out.ark") == 0
    result = {key: matrix.tolist() for key, matrix in read_matrices("ark:out.ark")}
    assert result == {"empty": [], "full": [[-1, 0], [1, 0]]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("apply ark:stats ark:feats.ark ark:out", "no entry for a1; if it is per speaker, give --utt2spk"),
        ("apply --utt2spk utt2spk ark:stats ark:narrow.ark ark:out", "do not fit a1"),
        ("apply --utt2spk spk2utt ark:stats ark:feats.ark ark:out", "no speaker for a1"),
        ("compute --spk2utt spk2utt ark:feats.ark out", "write ark:out"),
        ("compute ark:narrow.ark out", "a2 differs in width"),
        ("compute ark:nan.ark out", "a1 is not a matrix of finite numbers"),
        ("compute ark:/dev/null out", "holds no frames"),
    ],
)
def test_mistakes_get_a_remedy_and_no_output(capsys, arguments, message):
    write("narrow.ark", a1=[[1, 2]], a2=[[3]])
    write("nan.ark", a1=[[np.nan]])
    assert cmvn("compute --spk2utt spk2utt ark:feats.ark ark:stats") == 0
    assert cmvn(arguments) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()
