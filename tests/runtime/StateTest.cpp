// States, through the C++ header.
#include "tests/runtime/TestModules.h"

#include <numeric>
#include <optional>
#include <random>
#include <thread>

namespace tenon::test {
namespace {

using Numbers = std::vector<int64_t>;

enum { History, Total };

/// Uses a state of rememberModule, and keeps what it should hold beside it.
class Conversation {
public:
  Conversation(const Module &module, unsigned seed)
      : module(module), context(module), state(module.createState()), dice(seed) {}

  void takeTurn() {
    static constexpr void (Conversation::*turns[])() = {
        &Conversation::run,  &Conversation::run,      &Conversation::runAsync,
        &Conversation::fail, &Conversation::truncate, &Conversation::fork,
        &Conversation::run,  &Conversation::rewrite,  &Conversation::reset};
    (this->*turns[dice() % std::size(turns)])();
    ASSERT_EQ(state.length(), std::ssize(history));
    ASSERT_EQ(read(History), history);
    ASSERT_THAT(read(Total), ElementsAre(total));
  }

private:
  Numbers read(size_t index) {
    TenonTensor tensor = state.read(index);
    const int64_t *first = elementsOf<int64_t>(tensor);
    return {first, first + elementCount(tensor)};
  }

  /// Most are short, and some outgrow the room that the state has.
  TenonTensor drawInput() {
    x.resize(1 + dice() % (dice() % 8 ? 3 : 300));
    std::iota(x.begin(), x.end(), dice() % 1000);
    shape[0] = std::ssize(x);
    return makeTensor(x.data(), shape);
  }

  void expectInput() {
    history.insert(history.end(), x.begin(), x.end());
    history[0] = std::ssize(history);
    total = std::accumulate(x.begin(), x.end(), total);
  }

  void run() {
    context.setState(state);
    context.run(drawInput());
    expectInput();
  }

  void runAsync() {
    module.runAsync(state, drawInput()).get();
    expectInput();
  }

  void fail() {
    TenonTensor input = drawInput();
    x.back() = -1;
    context.setState(state);
    EXPECT_THAT(failureOf(TENON_BAD_INPUT, [&] { context.run(input); }), HasSubstr("negative"));
  }

  void truncate() {
    history.resize(dice() % (history.size() + 1));
    state.truncate(std::ssize(history));
  }

  void fork() { state = state.copy(); }

  void rewrite() {
    state.write(History, drawInput());
    history = x;
  }

  void reset() {
    state.reset();
    history.clear();
    total = 0;
  }

  const Module &module;
  Context context;
  State state;
  std::minstd_rand dice;
  Numbers x, history;
  int64_t shape[1] = {}, total = 0;
};

TEST(States, ServeEightThreadsOfOneModule) {
  Module module = load(rememberModule());
  std::vector<std::jthread> threads;
  for (unsigned thread = 1; thread <= 8; ++thread)
    threads.emplace_back([&, thread] {
      Conversation conversation(module, thread);
      for (int turn = 0; turn < 300 && !testing::Test::HasFailure(); ++turn)
        conversation.takeTurn();
    });
}

TEST(States, OutliveTheirModuleAndAreOutlivedByAContext) {
  std::optional<Module> module = load(rememberModule());
  std::optional<State> state = module->createState();
  Context context(*module);
  context.setState(*state);
  module.reset();
  int64_t x[] = {7, 8}, shape[] = {2};
  context.run(makeTensor(x, shape));
  State copy = state->copy();
  state.reset();
  context.run(makeTensor(x, shape));
  EXPECT_EQ(*elementsOf<int64_t>(copy.read(Total)), 15);
}

} // namespace
} // namespace tenon::test
