cmake_minimum_required(VERSION 3.16)
project(Classify C)

find_package(Tenon REQUIRED)

# The build compiles the model, and again whenever it changes.
tenon_add_model(classifier classifier.onnx OPTIONS --threads 1)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE classifier)
