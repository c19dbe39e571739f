"""`tenon.compile` of an `ExportedProgram`. test_pytorch.py runs this where there is PyTorch."""

import tempfile
import unittest
from pathlib import Path

import torch
from torch.export import Dim, export

import tenon


class TwoInputs(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 4)

    def forward(self, x, y):
        return {"projected": self.linear(x).relu(), "sums": y.sum(1)}


def bounds_of(module):
    dims = module.variants[0].open_dims.values()
    return {dim.name: (dim.min, dim.max, dim.typical) for dim in dims}


class DynamicShapes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.model = TwoInputs().eval()
        batch = Dim("batch", min=2, max=64)
        examples = torch.randn(3, 5, 8), torch.randn(6, 7)
        shapes = {0: batch, 1: Dim.AUTO}, {0: 2 * batch}
        cls.program = export(cls.model, examples, dynamic_shapes=shapes)

    def test_names_and_bounds_carry_over(self):
        module = tenon.compile(self.program)
        bounds = bounds_of(module)
        self.assertEqual(bounds["batch"], (2, 64, 3))
        self.assertEqual(bounds[module.inputs[0].shape[1]], (1, None, 5))
        for batch, length in [(2, 1), (64, 9)]:
            inputs = {"x": torch.randn(batch, length, 8), "y": torch.randn(2 * batch, 7)}
            outputs = module.run(inputs)
            for name, expected in self.model(**inputs).items():
                torch.testing.assert_close(torch.from_numpy(outputs[name]), expected)
        with self.assertRaisesRegex(tenon.InputError, "64"):
            module(torch.randn(65, 2, 8), torch.randn(130, 7))

    def test_dims_narrow_the_bounds_and_never_widen_them(self):
        module = tenon.compile(self.program, dims={"batch": tenon.Dim(typical=8)})
        self.assertEqual(bounds_of(module)["batch"], (2, 64, 8))
        self.assertEqual(tenon.compile(self.program, dims={"batch": 4}).inputs[0].shape[0], 4)
        with self.assertRaisesRegex(tenon.InputError, "'batch' from 2 to 64, not for 65"):
            tenon.compile(self.program, dims={"batch": 65})

    def test_it_has_tasks(self):
        self.assertIn("matmul", [task.kind for task in tenon.extract_tasks(self.program)])

    def test_it_is_tuned_and_verified(self):
        with tempfile.TemporaryDirectory() as folder:
            records = Path(folder, "records.jsonl")
            self.assertEqual(tenon.tune(self.program, records, trials=2, threads=1).trials, 2)
            module = tenon.compile(self.program, records=records, threads=1)
        self.assertTrue(any(kernel.tuned for kernel in module.kernels))
        self.assertTrue(tenon.verify(self.program, module))
        inputs = {"x": torch.randn(2, 3, 8), "y": torch.randn(4, 7)}
        self.assertTrue(tenon.verify(self.program, inputs=inputs))


class Refusals(unittest.TestCase):
    def test_a_program_that_changes_a_buffer(self):
        program = export(torch.nn.BatchNorm1d(4).train(), (torch.randn(3, 4),))
        with self.assertRaisesRegex(tenon.InputError, "changes 'running_mean' in place"):
            tenon.compile(program)

    def test_an_operator_that_onnx_lacks(self):
        class Eigenvalues(torch.nn.Module):
            def forward(self, x):
                return torch.linalg.eigvalsh(x)

        with self.assertRaisesRegex(tenon.InputError, "cannot export this to ONNX: .*eigh"):
            tenon.compile(export(Eigenvalues(), (torch.eye(3),)))


if __name__ == "__main__":
    unittest.main()
