"""Time and memory at two sizes, ten times apart, to see that they grow no faster than the job."""
