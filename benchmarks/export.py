"""Exports one model from Hugging Face to ONNX, with an input that is valid for it.

The zoo runs this file in an environment of its own, which has PyTorch and no Tenon.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

TOKENS = 128


@dataclass
class Recipe:
    model: Any
    inputs: dict[str, Any]
    outputs: list[str]
    # Calls the model with the inputs by name, and returns the outputs in order.
    call: Callable[..., Sequence[Any]] | None = None


class Positional(torch.nn.Module):  # type: ignore[misc]
    """Gives a recipe the signature that exporters want: tensors in, a tuple out."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model = recipe.model
        self.recipe = recipe

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        inputs = dict(zip(self.recipe.inputs, tensors, strict=True))
        if self.recipe.call:
            return tuple(self.recipe.call(self.model, **inputs))
        result = self.model(**inputs)
        return tuple(result[name] for name in self.recipe.outputs)


def pretrained(kind: str, repository: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(repository, dtype=torch.float32)


def integers(value: int, count: int = TOKENS) -> Any:
    return torch.full((1, count), value, dtype=torch.int64)


def text(model: Any) -> dict[str, Any]:
    ids = torch.randint(model.config.vocab_size, (1, TOKENS))
    return {"input_ids": ids, "attention_mask": integers(1)}


def on_an_image(model: Any) -> Recipe:
    image = {"image": torch.randn(1, 3, 224, 224)}
    return Recipe(model, image, ["logits"], lambda model, image: [model(image)])


def seeded_classifier(architecture: str) -> Recipe:
    """Random weights, with batch norm calibrated so that activations keep a sane range."""
    import timm

    model = timm.create_model(architecture).train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.0)
            torch.nn.init.normal_(layer.bias, 0.3, 0.1)
    for name, parameter in model.named_parameters():
        if name.endswith(".gamma"):  # a block's scale, which starts so small as to hide the block
            torch.nn.init.uniform_(parameter, 0.2, 0.5)
    model(torch.randn(8, 3, 224, 224))
    return on_an_image(model)


def classifier(repository: str) -> Recipe:
    import timm

    name = repository.removeprefix("timm/")
    try:
        return on_an_image(timm.create_model(name, pretrained=True))
    except Exception as error:  # the hub's client has no common base for its errors
        if not name.startswith("mobilenet"):
            raise
        print(f"{repository} did not download ({error}); using seeded weights", file=sys.stderr)
        return seeded_classifier(name.partition(".")[0])


def bert(repository: str) -> Recipe:
    model = pretrained("BertModel", repository)
    inputs = text(model) | {"token_type_ids": integers(0)}
    return Recipe(model, inputs, ["last_hidden_state", "pooler_output"])


def text_encoder(repository: str) -> Recipe:
    model = pretrained("AutoModelForTextEncoding", repository)
    return Recipe(model, text(model), ["last_hidden_state"])


def vision_transformer(repository: str) -> Recipe:
    model = pretrained("AutoModelForImageClassification", repository)
    return Recipe(model, {"pixel_values": torch.randn(1, 3, 224, 224)}, ["logits"])


def prompt(repository: str) -> Recipe:
    model = pretrained("AutoModelForCausalLM", repository)
    model.config.use_cache = False
    return Recipe(model, text(model), ["logits"])


def step(repository: str) -> Recipe:
    """The last of TOKENS tokens, with the keys and values of the others in the cache."""
    from transformers import DynamicCache

    model = pretrained("AutoModelForCausalLM", repository).eval()
    ids = text(model)["input_ids"]
    layers = model(ids[:, :-1], use_cache=True).past_key_values.layers
    parts = [(index, part) for index in range(len(layers)) for part in ("key", "value")]
    inputs = {
        "input_ids": ids[:, -1:],
        "attention_mask": integers(1),
        "position_ids": integers(TOKENS - 1, count=1),
    } | {f"past.{index}.{part}": getattr(layers[index], f"{part}s") for index, part in parts}

    def call(model: Any, **named: Any) -> list[Any]:
        cache = DynamicCache()
        for index in range(len(layers)):
            cache.update(named.pop(f"past.{index}.key"), named.pop(f"past.{index}.value"), index)
        logits = model(**named, past_key_values=cache, use_cache=True).logits
        return [logits, *(getattr(cache.layers[index], f"{part}s") for index, part in parts)]

    outputs = ["logits", *(f"present.{index}.{part}" for index, part in parts)]
    return Recipe(model, inputs, outputs, call)


def speech(repository: str) -> Recipe:
    model = pretrained("AutoModelForCTC", repository)
    return Recipe(model, {"input_values": torch.randn(1, 2 * 16000)}, ["logits"])


def speech_encoder(repository: str) -> Recipe:
    model = pretrained("WhisperModel", repository).encoder
    features = torch.randn(1, model.config.num_mel_bins, 2 * model.config.max_source_positions)
    return Recipe(model, {"input_features": features}, ["last_hidden_state"])


def detector(repository: str) -> Recipe:
    model = pretrained("AutoModelForObjectDetection", repository)
    return Recipe(model, {"pixel_values": torch.randn(1, 3, 480, 640)}, ["logits", "pred_boxes"])


RECIPES = {
    recipe.__name__: recipe
    for recipe in (
        classifier,
        seeded_classifier,
        bert,
        text_encoder,
        vision_transformer,
        prompt,
        step,
        speech,
        speech_encoder,
        detector,
    )
}


def open_axes(tensor: Any) -> dict[int, str]:
    if tensor.dim() == 4:
        return {0: "batch", 2: "height", 3: "width"}
    return {0: "batch", 1: "samples" if tensor.is_floating_point() else "tokens"}


def export(recipe: Recipe, exporter: str, path: Path, dynamic: bool) -> None:
    axes = {name: open_axes(tensor) for name, tensor in recipe.inputs.items()}
    torch.onnx.export(
        Positional(recipe).eval(),
        tuple(recipe.inputs.values()),
        str(path),
        input_names=list(recipe.inputs),
        output_names=recipe.outputs,
        dynamic_axes=axes if dynamic else None,
        dynamo=exporter == "dynamo",
    )
    arrays = {name: tensor.numpy() for name, tensor in recipe.inputs.items()}
    np.savez(path.with_suffix(".npz"), **arrays)


def download(repository: str, file: str, path: Path) -> None:
    """A text encoder that its publisher exported."""
    from huggingface_hub import hf_hub_download

    path.symlink_to(hf_hub_download(repository, file))
    ones = np.ones((1, TOKENS), np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, ones.shape)
    np.savez(path.with_suffix(".npz"), input_ids=ids, attention_mask=ones, token_type_ids=0 * ones)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("recipe", help="a recipe's name, or an ONNX file in the repository")
    parser.add_argument("exporter", choices=["torchscript", "dynamo"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--dynamic", action="store_true", help="leave the batch and the sizes open")
    options = parser.parse_args()
    if options.recipe.endswith(".onnx"):
        download(options.repository, options.recipe, options.path)
        return
    torch.manual_seed(0)
    with torch.no_grad():
        recipe = RECIPES[options.recipe](options.repository)
        export(recipe, options.exporter, options.path, options.dynamic)


if __name__ == "__main__":
    main()
