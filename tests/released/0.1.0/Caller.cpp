// Uses each part of the release's C and C++ interface on tests/samples/model.onnx.
#include <tenon/runtime.hpp>

#include <iostream>

int main(int argc, char **argv) {
  tenon::Pool pool(2);
  TenonLoadOptions loading{};
  loading.pool = pool.get();
  tenon::Module module(argv[argc - 1], loading);
  module.checkWeights();
  tenon::TensorInfo input = module.inputs().at(0), output = module.outputs().at(0);
  std::cout << "ports " << input.name << input.count() << output.name << output.count() << "\n";

  float x[] = {1, 10}, y[3] = {};
  auto show = [&](const char *how) {
    std::cout << how;
    for (float &value : y)
      std::cout << " " << std::exchange(value, -1);
    std::cout << "\n";
  };
  tenon::Context context(module);
  tenon::Timer timer = module.timer();
  context.run(input.view(x), output.view(y));
  show("run");
  module.runAsync(input.view(x), output.view(y)).get();
  show("future");
  tenon::Buffer buffer = module.createBuffer(output.bytes());
  context.run(input.view(x), output.view(buffer.get()));
  buffer.read(y, sizeof y);
  show("buffer");
  std::cout << "described " << context.describeOutputs(input.view(x)).at(0).shape[1] << "\n";
  std::cout << "timed " << (timer.seconds() > 0) << "\n";

  TenonMeasureOptions brief{};
  brief.min_samples = brief.max_samples = 3;
  std::cout << "samples " << context.benchmark(input.view(x), output.view(y), brief).samples.size()
            << "\nprofile " << context.profile(input.view(x), output.view(y), brief).front()
            << "\n";
  try {
    context.run(output.view(y), output.view(y));
  } catch (const tenon::RuntimeError &error) {
    std::cout << "refused " << (error.status == TENON_BAD_INPUT) << "\n";
  }
}
