// A program outside the tree, for the decoder of subjects.py. It prints the last logit of each run.
#include <tenon/runtime.hpp>

#include <cstdio>

namespace {

struct Step {
  explicit Step(int64_t count, int64_t at = 0) : ids(count, 1), shape{1, count}, at(at) {}

  std::vector<TenonTensor> inputs() {
    return {tenon::makeTensor(ids.data(), shape), {&at, TENON_INT64, 0, nullptr, nullptr}};
  }

  std::vector<int64_t> ids, shape;
  int64_t at;
};

void print(const TenonTensor &tensor) {
  std::printf("%.9g\n", tenon::elementsOf<float>(tensor)[tenon::elementCount(tensor) - 1]);
}

void printError(tenon::Context &context, Step step) {
  try {
    context.run(step.inputs());
  } catch (const tenon::RuntimeError &error) {
    std::puts(error.what());
  }
}

} // namespace

int main(int, char **argv) {
  tenon::Module module(argv[1]);
  tenon::Context context(module);
  printError(context, Step(1));

  tenon::State state = module.createState();
  context.setState(state);
  print(context.run(Step(3).inputs())[0]);
  tenon::State copy = state.copy();
  printError(context, Step(2, 9));

  Step next(1);
  std::vector<TenonTensor> outputs = context.describeOutputs(next.inputs());
  std::vector<float> logits(tenon::elementCount(outputs[0]));
  outputs[0].data = logits.data();
  context.benchmark(next.inputs(), outputs, {.max_repeats = 3});
  context.run(next.inputs(), outputs);
  print(outputs[0]);

  tenon::Future future = module.runAsync(copy, next.inputs());
  print(future.outputs()[0]);
  copy.truncate(3);
  for (size_t index = 0; index < module.state().size(); ++index)
    state.write(index, copy.read(index));
  module.runAsync(state, next.inputs(), outputs).get();
  print(outputs[0]);
  std::printf("%s %d\n", module.state()[0].name, static_cast<int>(state.length()));
}
