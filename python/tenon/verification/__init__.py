"""Checks that a module computes what its model does."""

from tenon.verification.outputs import Check, Verification, verify

__all__ = ["Check", "Verification", "verify"]
