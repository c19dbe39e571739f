"""Operators that have no kernel of their own, against TVM's and Halide's automatic schedules."""
