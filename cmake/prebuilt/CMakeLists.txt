# A project that installs what build/ already holds, so that scripts/wheel compiles nothing twice.
cmake_minimum_required(VERSION 3.24)
project(TenonPrebuilt NONE)
install(SCRIPT ../../build/cmake_install.cmake ALL_COMPONENTS)
