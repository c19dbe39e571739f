// Runs a module on the files input0, input1... of this folder, and writes output0, output1...
// It is for emulated machines, which have no Python.
#include <tenon/runtime.hpp>

#include <fstream>
#include <iostream>
#include <list>

int main(int argc, char **argv) try {
  tenon::Module module(argc == 2 ? argv[1] : "");
  std::list<std::string> contents;
  std::vector<TenonTensor> inputs, outputs;
  for (const tenon::TensorInfo &input : module.inputs()) {
    std::string &bytes = contents.emplace_back(input.bytes(), '\0');
    std::ifstream("input" + std::to_string(inputs.size())).read(bytes.data(), std::ssize(bytes));
    inputs.push_back(input.view(static_cast<void *>(bytes.data())));
  }
  for (const tenon::TensorInfo &output : module.outputs())
    outputs.push_back(
        output.view(static_cast<void *>(contents.emplace_back(output.bytes(), '\0').data())));

  tenon::Context(module).run(inputs, outputs);

  for (size_t index = 0; index < outputs.size(); ++index)
    std::ofstream("output" + std::to_string(index)) << std::string_view(
        static_cast<char *>(outputs[index].data), tenon_tensor_bytes(&outputs[index]));
  return 0;
} catch (const tenon::RuntimeError &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
