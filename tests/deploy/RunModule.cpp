// Runs a module on the files input0, input1... of this folder, and writes output0, output1...
// The files shape0, shape1... give open sizes. It is for emulated machines, which have no Python.
#include <tenon/runtime.hpp>

#include <fstream>
#include <iostream>
#include <list>

int main(int argc, char **argv) try {
  tenon::Module module(argc == 2 ? argv[1] : "");
  std::list<std::string> contents;
  std::list<std::vector<int64_t>> shapes;
  std::vector<TenonTensor> inputs;
  for (const tenon::TensorInfo &port : module.inputs()) {
    std::string number = std::to_string(inputs.size());
    TenonTensor &input = inputs.emplace_back(port.tensor);
    std::vector<int64_t> &shape = shapes.emplace_back(port.shape());
    std::ifstream("shape" + number)
        .read(reinterpret_cast<char *>(shape.data()), std::ssize(shape) * 8);
    input.shape = shape.data();
    std::string &bytes = contents.emplace_back(tenon_tensor_bytes(&input), '\0');
    std::ifstream("input" + number).read(bytes.data(), std::ssize(bytes));
    input.data = bytes.data();
  }

  tenon::Context context(module);
  const std::vector<TenonTensor> &outputs = context.run(inputs);

  for (size_t index = 0; index < outputs.size(); ++index)
    std::ofstream("output" + std::to_string(index)) << std::string_view(
        static_cast<char *>(outputs[index].data), tenon_tensor_bytes(&outputs[index]));
  return 0;
} catch (const tenon::RuntimeError &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
