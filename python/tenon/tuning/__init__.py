"""The front of the tuner. A machine that only measures imports `launch`, and no compiler."""
