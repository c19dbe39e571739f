"""Prunes a model's weights, for trying out what sparsity would buy."""

from tenon.pruning.magnitude import Layer, Pruning, prune

__all__ = ["Layer", "Pruning", "prune"]
