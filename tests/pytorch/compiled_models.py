"""`torch.compile(backend="tenon")`. test_pytorch.py runs this where there is PyTorch."""

import copy
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import torch
import torch._inductor.config
from torch import nn

from tenon.pytorch import backend


def perceptron():
    return nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 4)).eval()


class Case(unittest.TestCase):
    """Counts the modules that are compiled, and the warnings."""

    def setUp(self):
        torch.compiler.reset()
        self.x = torch.randn(3, 8)
        self.modules, real = [], backend.compile

        def compile(*arguments, **options):
            self.modules.append(real(*arguments, **options))
            return self.modules[-1]

        self.enterContext(mock.patch.object(backend, "compile", compile))
        self.enterContext(torch.no_grad())
        self.caught = self.enterContext(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")

    def compiled(self, model, **keywords):
        return torch.compile(model, backend="tenon", **keywords)

    def refusals(self):
        return [str(it.message) for it in self.caught if str(it.message).startswith("Tenon")]

    def check(self, fast, model, *inputs, modules):
        inputs = inputs or (self.x,)
        torch.testing.assert_close(fast(*inputs), model(*inputs), atol=1e-4, rtol=1e-4)
        self.assertEqual((self.refusals(), len(self.modules)), ([], modules))


class Weights(Case):
    def test_they_are_frozen_and_found_sparse(self):
        model = nn.Linear(256, 256)
        model.weight.mul_((torch.rand(16, 256) < 0.05).repeat_interleave(16, 0))
        fast = self.compiled(model)
        for _ in range(2):
            self.check(fast, model, torch.randn(64, 256), modules=1)
            model.weight.detach().numpy()  # which could have written, and did not
        self.assertEqual(len(self.modules[0].inputs), 1)
        self.assertTrue(self.modules[0].kernels[0].sparse)

    def test_no_change_gives_a_stale_answer(self):
        model = perceptron()
        fast = self.compiled(model)
        self.check(fast, model, modules=1)
        changes = [
            lambda: model[0].weight.mul_(2),
            lambda: model[0].bias.data.add_(1),
            lambda: model[1].running_mean.add_(1),
            lambda: setattr(model[3].weight, "data", torch.randn(4, 16)),
            lambda: setattr(model[3], "bias", nn.Parameter(torch.randn(4))),
            lambda: model[1].weight.detach().numpy().fill(3),
            lambda: model.load_state_dict(perceptron().state_dict()),
        ]
        for count, change in enumerate(changes, start=2):
            change()
            self.check(fast, model, modules=count)

    def test_instances_of_one_class_keep_a_module_each(self):
        models = [perceptron(), perceptron()]
        models.append(copy.deepcopy(models[0]))
        fasts = [self.compiled(model) for model in models]
        fasts[0](self.x), fasts[1](self.x)
        for fast, model in zip(fasts, models, strict=True):
            self.check(fast, model, modules=2)

    def test_two_graphs_both_see_a_change(self):
        linear = nn.Linear(8, 8)

        def twice(x):
            y = linear(x)
            torch._dynamo.graph_break()
            return linear(y)

        fast = self.compiled(twice)
        self.check(fast, twice, modules=2)
        linear.weight.data.mul_(2)
        self.check(fast, twice, modules=4)

    def test_a_weight_that_keeps_changing_becomes_an_input(self):
        model = nn.Linear(8, 4)
        fast = self.compiled(model)
        for step in range(1, 8):
            model.bias.add_(1)
            self.check(fast, model, modules=min(step, 4))
        self.assertEqual(len(self.modules[-1].inputs), 2)

    def test_memory_that_numpy_shares_is_an_input(self):
        model = nn.Linear(8, 4)
        arrays = [torch.randn(4, 8).numpy().copy(), model.bias.detach().numpy()]
        model.weight = nn.Parameter(torch.from_numpy(arrays[0]))
        fast = self.compiled(model)
        for array in (*arrays, *arrays):
            array += 1
            self.check(fast, model, modules=1)

    def test_a_mapped_checkpoint_is_frozen(self):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "weights.pt")
        torch.save(nn.Linear(8, 4).state_dict(), path)
        model = nn.Linear(8, 4)
        model.load_state_dict(torch.load(path, mmap=True), assign=True)
        fast = self.compiled(model)
        self.check(fast, model, modules=1)
        self.assertEqual(len(self.modules[0].inputs), 1)
        model.weight.data.mul_(2)
        self.check(fast, model, modules=2)

    def test_those_that_the_graph_holds_when_inductors_freezing_is_on(self):
        self.enterContext(torch._inductor.config.patch(freezing=True))
        model = perceptron()
        fast = self.compiled(model)
        self.check(fast, model, modules=1)
        model[0].weight.data.mul_(2)
        self.check(fast, model, modules=2)

    def test_inference_mode(self):
        with torch.inference_mode():
            model = nn.Linear(8, 4)
            fast = self.compiled(model)
            self.check(fast, model, modules=1)
            model.weight.mul_(2)
            self.check(fast, model, modules=2)


class Graphs(Case):
    def test_one_module_serves_every_size(self):
        def pooled(x):
            return x.reshape(x.shape[0], -1).softmax(1) / x.shape[1], x.shape[0] * 2

        fast = self.compiled(pooled, dynamic=True)
        for shape in [(3, 5, 4), (7, 2, 6), (2, 9, 3)]:
            self.check(fast, pooled, torch.randn(shape), modules=1)

    def test_strided_inputs_and_results_of_several_types(self):
        def several(x, mask):
            return (x * 2).permute(2, 0, 1), (x.argmax(1), x > 0, x[0, 0, 0] + mask.sum())

        inputs = torch.randn(4, 6, 5).transpose(0, 1)[::2].contiguous(), torch.ones(3, 2)[:, 0]
        for count, x in enumerate([inputs[0], inputs[0].mT.contiguous().mT], start=1):
            fast = self.compiled(several, dynamic=False)
            self.check(fast, several, x, inputs[1], modules=count)
            self.assertEqual(fast(x, inputs[1])[0].stride(), several(x, inputs[1])[0].stride())

    def test_a_result_outlives_later_calls(self):
        fast = self.compiled(lambda x: x + 1)
        first, _ = fast(self.x), fast(self.x * 2)
        torch.testing.assert_close(first, self.x + 1)

    def test_options_are_those_of_compile(self):
        model = nn.Linear(8, 4)
        self.check(self.compiled(model, options={"threads": 3}), model, modules=1)
        self.assertEqual(self.modules[0].manifest["threads"], 3)
        with self.assertRaisesRegex(Exception, "unexpected keyword 'treads'"):
            self.compiled(lambda x: x + 1, options={"treads": 3})(self.x)

    def test_bad_data_gets_pytorchs_error(self):
        model = nn.Embedding(5, 4)
        fast = self.compiled(model)
        with self.assertRaises(IndexError):
            fast(torch.tensor([1, 7]))
        self.check(fast, model, torch.tensor([1, 4]), modules=1)


class Refusals(Case):
    def check_refused(self, function, cause, x=None):
        fast = self.compiled(function)
        for _ in range(2):
            ours, theirs = ((self.x if x is None else x).clone() for _ in range(2))
            torch.manual_seed(0)
            result = fast(ours)
            torch.manual_seed(0)
            torch.testing.assert_close((result, ours), (function(theirs), theirs))
        (refusal,) = self.refusals()
        self.assertIn(cause, refusal)
        return result

    def test_gradients(self):
        with torch.enable_grad():
            self.assertTrue(self.check_refused(perceptron(), "needs gradients").requires_grad)

    def test_a_changed_input(self):
        self.check_refused(lambda x: x.add_(1) * 2, "in place")

    def test_a_changed_buffer(self):
        model = perceptron().train()
        self.check_refused(model, "in place")
        self.assertEqual(model[1].num_batches_tracked, 4)

    def test_a_view_of_an_input(self):
        self.check_refused(lambda x: (x[1], x + 1), "a view of one")

    def test_random_numbers(self):
        self.check_refused(lambda x: x + torch.rand_like(x), "random")

    def test_an_operator_that_onnx_lacks(self):
        self.check_refused(lambda x: torch.linalg.eigvalsh(x @ x.T), "eigh")


if __name__ == "__main__":
    unittest.main()
