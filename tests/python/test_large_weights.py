import numpy as np
import onnx
import pytest

import tenon
from tests.models import Graph

ROWS, WIDTH = 600_000, 1024


@pytest.mark.full
def test_weights_over_two_gigabytes(tmp_path):
    """Both the table's last rows and the weight after it lie beyond a 32-bit offset."""
    table = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(ROWS, WIDTH))
    graph = Graph()
    ids = np.array([0, ROWS // 2, ROWS - 1])
    table[ids] = graph.random.standard_normal((3, WIDTH))
    table.flush()
    assert table.nbytes > 2**31

    external = onnx.TensorProto(name="table", data_type=onnx.TensorProto.FLOAT, dims=table.shape)
    external.data_location = onnx.TensorProto.EXTERNAL
    external.external_data.add(key="location", value="table.bin")
    graph.initializers.append(external)
    weight = graph.random.standard_normal((WIDTH, 8)).astype(np.float32)
    rows = graph.Gather("table", graph.input("ids", (3,), np.int64))
    (tmp_path / "m.onnx").write_bytes(graph.model(graph.MatMul(rows, weight)).SerializeToString())

    tenon.compile(tmp_path / "m.onnx").save(tmp_path / "m.so")
    found = tenon.load(tmp_path / "m.so")(ids)[0]
    np.testing.assert_allclose(found, table[ids] @ weight, atol=1e-3)
