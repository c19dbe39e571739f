cmake_minimum_required(VERSION 3.16)
project(Speak CXX)

find_package(Tenon REQUIRED)

add_executable(speak Speak.cpp)
target_compile_features(speak PRIVATE cxx_std_17)
target_link_libraries(speak PRIVATE Tenon::runtime)
