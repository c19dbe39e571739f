"""Checks that a module computes what its model does."""

from tenon.verification.outputs import Verification, verify

__all__ = ["Verification", "verify"]
