"""Engines that live in an environment of their own: OpenVINO, IREE and Apache TVM."""
