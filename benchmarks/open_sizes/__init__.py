"""Modules with open sizes: against the peers, and against modules of one size."""
