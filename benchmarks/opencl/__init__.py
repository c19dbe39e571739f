"""Benchmarks of OpenCL beyond `benchmarks.speed --target opencl`."""
