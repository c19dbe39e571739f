// Answers each line of its input, with nothing but the runtime.
#include "Tokenizer.h"

#include <tenon/runtime.hpp>

#include <algorithm>
#include <iostream>

constexpr int longestAnswer = 200;

/// Adds `ids` to the state, and gives the likeliest token after them.
static int64_t nextToken(tenon::Context &context, const tenon::State &state,
                         const std::vector<int64_t> &ids) {
  std::vector<int64_t> mask(state.length() + ids.size(), 1);
  const int64_t idsShape[] = {1, int64_t(ids.size())}, maskShape[] = {1, int64_t(mask.size())};
  TenonTensor logits = context.run(
      {tenon::makeTensor(ids.data(), idsShape), tenon::makeTensor(mask.data(), maskShape)})[0];
  const float *first = tenon::elementsOf<float>(logits);
  return std::max_element(first, first + tenon::elementCount(logits)) - first;
}

int main(int argc, char **argv) try {
  if (argc != 3) {
    std::cerr << "usage: chat MODULE VOCABULARY\n";
    return 2;
  }
  tenon::Module module(argv[1]);
  tenon::Context context(module);
  tenon::State state = module.createState();
  context.setState(state);

  Tokenizer tokenizer(argv[2]);
  int64_t start = tokenizer.idOf("<|im_start|>"), end = tokenizer.idOf("<|im_end|>");
  std::vector<int64_t> unread{start};
  tokenizer.encode("system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face",
                   unread);
  auto beginTurn = [&](const std::string &text) {
    unread.insert(unread.end(), {end, tokenizer.idOf("\n"), start});
    tokenizer.encode(text, unread);
  };

  for (std::string line; std::getline(std::cin, line); unread.clear()) {
    beginTurn("user\n" + line);
    beginTurn("assistant\n");
    int64_t token = nextToken(context, state, unread);
    for (int count = 0; token != end && count < longestAnswer; ++count) {
      std::cout << tokenizer.textOf(token) << std::flush;
      token = nextToken(context, state, {token});
    }
    std::cout << std::endl;
  }
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
