cmake_minimum_required(VERSION 3.16)
project(Embed CXX)

find_package(Tenon REQUIRED)

add_executable(embed Embed.cpp)
target_compile_features(embed PRIVATE cxx_std_17)
target_link_libraries(embed PRIVATE Tenon::runtime)
