cmake_minimum_required(VERSION 3.16)
project(Chat CXX)

find_package(Tenon REQUIRED)

add_executable(chat Chat.cpp)
target_compile_features(chat PRIVATE cxx_std_17)
target_link_libraries(chat PRIVATE Tenon::runtime)
