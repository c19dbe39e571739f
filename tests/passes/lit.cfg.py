"""Runs the FileCheck tests of the passes. CMake passes `build` and `llvm`, which are folders."""
# ruff: noqa: F821  (lit defines `config` and `lit_config`)

import os

import lit.formats

build, llvm = lit_config.params["build"], lit_config.params["llvm"]
config.name = "passes"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = f"{build}/tests/passes"
config.environment["PATH"] = os.pathsep.join([f"{build}/bin", llvm, os.environ["PATH"]])
