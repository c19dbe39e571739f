"""Benchmarks of OpenCL: `python -m benchmarks.opencl` makes one report about a device."""
