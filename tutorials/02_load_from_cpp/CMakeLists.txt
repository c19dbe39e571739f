cmake_minimum_required(VERSION 3.16)
project(Classify CXX)

find_package(Tenon REQUIRED)

add_executable(classify Classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE Tenon::runtime)
