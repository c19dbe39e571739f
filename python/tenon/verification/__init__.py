"""Checks that a module computes what its model does."""

from tenon.verification.outputs import verify
from tenon.verification.results import Check, Verification

__all__ = ["Check", "Verification", "verify"]
