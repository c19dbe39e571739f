"""Descriptions of OpenCL devices: those here, those that ship, and those from other machines."""
