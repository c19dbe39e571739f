"""Prunes a model's weights, for trying out what sparsity would buy."""

from tenon.pruning.magnitude import Pruning, prune

__all__ = ["Pruning", "prune"]
