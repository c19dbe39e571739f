"""Exports torchvision's SSDlite with its post-processing, to the path that is given.

It runs in the zoo's environment for exports. The weights are seeded, and scaled so that a few
thousand boxes pass the score threshold, as they do with trained ones.
"""

import sys

import torch
import torchvision

CLASSES = 91


def main(path: str) -> None:
    torch.manual_seed(0)
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)
    images = torch.rand(2, 3, 320, 320)
    with torch.no_grad():
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        model.head(list(model.backbone(images * 2 - 1).values()))  # sets the running statistics
        for _, classifier in model.head.classification_head.module_list:
            classifier.weight *= 3
            classifier.bias[::CLASSES] = 10  # the background's
    names = {"input_names": ["images"], "output_names": ["boxes", "scores", "labels"]}
    torch.onnx.export(model.eval(), (images[:1],), path, opset_version=17, dynamo=False, **names)


if __name__ == "__main__":
    main(sys.argv[1])
