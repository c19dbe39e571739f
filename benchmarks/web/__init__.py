"""Measures WebAssembly modules in Node and in browsers."""
