import pytest
import torch
from packed_batches import assert_close
from torch import nn

from aaitk.nn.dense import Dense, DenseStack
from aaitk.nn.layout import Splice
from aaitk.nn.lstm import Blstm, ProjectedLstm
from aaitk.nn.postfilter import PostFilter
from aaitk.nn.tcn import TcnStack


@pytest.mark.filterwarnings("ignore")
def test_every_layer_exports_to_onnx_with_a_dynamic_length(tmp_path):
    pytest.importorskip("onnx")
    onnxruntime = pytest.importorskip("onnxruntime")
    torch.manual_seed(0)
    network = nn.Sequential(
        Splice([-2, 0, 2]),
        DenseStack(12, [8], dropout=0.1),
        TcnStack(8, blocks=2),
        TcnStack(8, blocks=2, causal=True),
        Blstm(8, 8, 2),
        ProjectedLstm(16, 8, 4, 2),
        Dense(4, 3),
        PostFilter(10),
    ).eval()
    path = tmp_path / "network.onnx"
    torch.onnx.export(
        network, (torch.randn(20, 4),), path, dynamo=False, input_names=["x"], dynamic_axes={"x": {0: "frames"}}
    )
    session = onnxruntime.InferenceSession(path)
    for frames in (1, 70):
        x = torch.randn(frames, 4)
        assert_close(torch.from_numpy(session.run(None, {"x": x.numpy()})[0]), network(x))
