// Loads a decoder, reads a prompt of token ids from its arguments, and prints the next token.
#include <tenon/runtime.hpp>

#include <algorithm>
#include <cstdio>

int main(int argc, char **argv) {
  tenon::Module module(argv[1]);
  tenon::Context context(module);
  tenon::State state = module.createState();
  context.setState(state);

  std::vector<int64_t> ids, mask(argc - 2, 1);
  for (int at = 2; at < argc; ++at)
    ids.push_back(std::stoll(argv[at]));
  const int64_t shape[] = {1, argc - 2};
  TenonTensor logits =
      context.run({tenon::makeTensor(ids.data(), shape), tenon::makeTensor(mask.data(), shape)})[0];
  const float *first = tenon::elementsOf<float>(logits);
  std::printf("%td\n", std::max_element(first, first + tenon::elementCount(logits)) - first);
}
