// Loads a module with one float input and one float output, and runs it on the numbers given.
#include <tenon/runtime.hpp>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <vector>

int main(int argc, char **argv) try {
  if (argc < 2) {
    std::cerr << "usage: classify MODULE NUMBER...\n";
    return 2;
  }

  // A module is immutable, and threads may share it. Each needs a context of its own.
  tenon::Module module(argv[1]);
  tenon::Context context(module);

  // The caller owns the buffers, so a run allocates nothing.
  tenon::TensorInfo input = module.inputs().at(0), output = module.outputs().at(0);
  std::vector<float> features(input.count()), scores(output.count());
  for (size_t index = 0; index < features.size() && index + 2 < size_t(argc); ++index)
    features[index] = std::strtof(argv[index + 2], nullptr);

  context.run({input.view(features.data())}, {output.view(scores.data())});

  auto best = std::max_element(scores.begin(), scores.end());
  std::cout << "class " << best - scores.begin() << " scores " << *best << "\n";
  return 0;
} catch (const tenon::RuntimeError &error) {
  std::cerr << error.what() << "\n";
  return 1;
}
