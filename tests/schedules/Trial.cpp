#include "tests/schedules/Trial.h"

#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/ScheduleSource.h"
#include "compiler/Targets.h"
#include "ir/target/GpuModel.h"
#include "runtime/system/Descriptor.h"
#include "schedules/Description.h"
#include "tests/guards/GuardedRun.h"

#include <gtest/gtest.h>
#include <tenon/runtime.hpp>

namespace tenon::testing {
namespace {

/// Draws a legal schedule of one algorithm for each kernel that it applies to. A GPU has other
/// algorithms, of which any will do.
class RandomSchedules : public ScheduleSource {
public:
  RandomSchedules(StringRef algorithm, uint64_t seed) : algorithm_(algorithm), random_(seed) {}

  std::optional<Schedule> find(Workload workload, StringRef) override {
    flops.push_back(flopsOf(workload.op));
    SmallVector<const Algorithm *> algorithms = algorithmsFor(workload);
    std::ranges::shuffle(algorithms, random_);
    bool isGpu = workload.target.device == Device::OpenClGpu;
    for (const Algorithm *algorithm : algorithms) {
      if (isGpu ? algorithm->name() == plainSchedule().name : !isWanted(algorithm->name()))
        continue;
      // Some knobs keep their defaults, so that those are covered too.
      Schedule defaults = algorithm->defaultSchedule(workload);
      for (int attempt = 0; attempt < 1000; ++attempt) {
        Schedule schedule = defaults;
        for (const Knob &knob : algorithm->knobs(workload))
          if (random_() % 4 != 0)
            schedule.values[knob.name] = knob.values[random_() % knob.values.size()];
        if (llvm::expectedToOptional(checkSchedule(workload, schedule))) {
          drawn += schedule.str() + "\n";
          return schedule;
        }
      }
    }
    return std::nullopt;
  }

  std::string drawn;
  Shape flops; ///< of each kernel

private:
  bool isWanted(StringRef name) const {
    return algorithm_.ends_with("*") ? name.starts_with(algorithm_.drop_back())
                                     : name == algorithm_;
  }

  StringRef algorithm_;
  std::mt19937_64 random_;
};

/// The host's instructions, with the vectors of this or of another machine. A GPU may have
/// subgroups.
Target targetFor(const TargetOptions &options, uint64_t seed) {
  Target target = llvm::cantFail(resolveTargets({.target = options, .threads = 2})).front();
  if (seed % 4 >= 2 && target.device != Device::OpenClGpu) {
    target.lanes = seed % 4 == 2 ? 4 : 16;
    target.registers = 32;
  }
  if (seed % 2 == 0 && target.device == Device::OpenClGpu) {
    GpuModel withSubgroups = *target.gpu;
    withSubgroups.subgroupItems = 32;
    target.gpu = std::make_shared<GpuModel>(withSubgroups);
  }
  return target;
}

mlir::DictionaryAttr portAttributes(OpBuilder &builder, StringRef name, const Layout &layout) {
  return builder.getDictionaryAttr(
      {builder.getNamedAttr(port::name, builder.getStringAttr(name)),
       builder.getNamedAttr(port::dtype, builder.getStringAttr("float32")),
       builder.getNamedAttr(layoutAttr, toAttribute(builder.getContext(), layout))});
}

Contents randomInputs(const Shapes &shapes, uint64_t seed) {
  std::mt19937_64 random(seed);
  Contents inputs;
  for (const std::vector<int64_t> &shape : shapes) {
    std::vector<float> elements(llvm::product_of(shape));
    std::ranges::generate(elements, [&] { return std::normal_distribution<float>()(random); });
    inputs.emplace_back(reinterpret_cast<char *>(elements.data()), elements.size() * sizeof(float));
  }
  return inputs;
}

Contents runOnDevice(int descriptor, Contents inputs, const Shapes &shapes,
                     const std::vector<int64_t> &outputShape) {
  Module module = Module::fromDescriptor(descriptor);
  auto view = [](const TensorInfo &info, std::string &contents, const std::vector<int64_t> &shape) {
    TenonTensor tensor = info.view(static_cast<void *>(contents.data()));
    tensor.shape = shape.data();
    return tensor;
  };
  std::vector<TenonTensor> tensors;
  for (auto [info, input, shape] : llvm::zip_equal(module.inputs(), inputs, shapes))
    tensors.push_back(view(info, input, shape));
  std::string output(llvm::product_of(outputShape) * sizeof(float), '\xff');
  Context(module).run(tensors, view(module.outputs().front(), output, outputShape));
  return {output};
}

/// Gives the trial's output, or none unless `isWorthRunning`. Prints its graph to `text`.
Expected<Contents> runTrial(CompileOptions options, uint64_t seed,
                            function_ref<Value(Trial &)> build,
                            function_ref<bool(const Trial &)> isWorthRunning, std::string &text) {
  Compilation compilation(options);
  OpBuilder builder(&compilation.context);
  mlir::OwningOpRef<FuncOp> owner =
      FuncOp::create(builder.getUnknownLoc(), "main", builder.getFunctionType({}, {}));
  FuncOp function = *owner;
  builder.setInsertionPointToStart(function.addEntryBlock());
  Trial trial(function, builder, seed);
  Value result = build(trial);
  mlir::func::ReturnOp::create(builder, builder.getUnknownLoc(), result);
  std::ignore = function.insertResult(
      0, result.getType(), portAttributes(builder, "y", trial.layoutFor(shapeOf(result))));
  llvm::raw_string_ostream out(text);
  function.print(out, mlir::OpPrintingFlags().useLocalScope().elideLargeElementsAttrs(4));
  Shapes shapes;
  for (Value input : function.getArguments())
    shapes.push_back(trial.inRun(shapeOf(input)));
  std::vector<int64_t> outputShape = trial.inRun(shapeOf(result));
  out << "\nwhich is run for a result of ";
  llvm::interleave(outputShape, out, "x");
  if (trial.block)
    options.sparse.blocks["w"] = {trial.block->rows, trial.block->columns};

  // A dot product has one width of vectors.
  bool hasDots = llvm::any_of(llvm::make_pointer_range(function.front()), multipliesBytes);
  Target target = targetFor(options.target, hasDots ? 0 : seed);
  ModuleBuilder module(compilation, {target});
  if (Error error = runPasses(compilation, graphPasses(), function, target))
    return error;
  if (Error error = module.addVariant(function, target))
    return error;
  auto file = runtime::Descriptor::inMemory();
  if (Error error = module.write(file.get()))
    return error;
  if (!isWorthRunning(trial))
    return Contents();
  if (target.device != Device::Cpu)
    return runOnDevice(file.get(), randomInputs(shapes, seed), shapes, outputShape);
  return runGuarded(function, target, file.get(), randomInputs(shapes, seed), shapes);
}

} // namespace

Trial::Trial(FuncOp function, OpBuilder &builder, uint64_t seed)
    : graph(builder, builder.getUnknownLoc()), function_(function), random_(seed) {}

int64_t Trial::between(int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(random_);
}

int64_t Trial::awkward(int64_t most) {
  constexpr int64_t extents[] = {1,  2,  3,  4,  5,  7,  8,  9,  13, 15,  16,
                                 17, 24, 31, 32, 33, 48, 64, 65, 97, 128, 257};
  return oneOf(ArrayRef(extents).take_while([&](int64_t extent) { return extent <= most; }));
}

Extent Trial::open(int64_t size) {
  Symbol symbol{std::ssize(sizes_), "n" + std::to_string(sizes_.size()),
                oneOf({0, std::min<int64_t>(size, 1)})};
  if (chance(0.2))
    symbol.max = size + between(1, 40);
  symbol.typical = std::min(oneOf({1, 7, 224, size + 1}), symbol.max);
  sizes_.push_back(size);
  return Extent::of(graph.builder.getContext(), symbol);
}

std::vector<int64_t> Trial::inRun(ArrayRef<Extent> shape) const {
  auto sizeOf = [&](Extent symbol) { return sizes_[symbol.symbol()->number]; };
  std::vector<int64_t> sizes;
  for (Extent extent : shape)
    sizes.push_back(extent.substituted(sizeOf).fixed());
  return sizes;
}

Layout Trial::layoutFor(ArrayRef<Extent> shape) {
  if (shape.empty() || chance(0.4))
    return Layout::plain(shape);
  int64_t inner = between(0, std::ssize(shape) - 1);
  int64_t size = oneOf({0, 3, 4, 8, 16});
  return Layout::blocked(shape, inner, size, between(0, inner));
}

Value Trial::input(ArrayRef<Extent> shape) {
  unsigned number = function_.getNumArguments();
  std::ignore = function_.insertArgument(
      number, tensorOf(shape, graph.builder.getF32Type()),
      portAttributes(graph.builder, "x" + std::to_string(number), layoutFor(shape)),
      graph.location);
  return function_.getArgument(number);
}

std::vector<float> Trial::numbers(int64_t count) {
  std::vector<float> elements(count);
  for (float &element : elements)
    element = std::normal_distribution<float>()(random_);
  return elements;
}

Value Trial::constant(ArrayRef<Extent> shape, std::vector<float> elements) {
  Value value = createConstant(graph.builder, graph.location,
                               tensorOf(shape, graph.builder.getF32Type()), std::move(elements));
  value.getDefiningOp<ConstantOp>().setName("w");
  return value;
}

Value Trial::withEpilogue(Value result, int64_t axis) {
  if (chance(0.3))
    return result;
  Shape shape(shapeOf(result)), bias(shape.size(), 1);
  bias[axis] = shape[axis];
  SmallVector<Value> inputs{result, weight(bias)};
  if (chance(0.5))
    inputs.push_back(input(shape));
  return graph.map(shape, inputs, {}, [](const Body &body) {
    Expr sum = body.inputs[0] + body.inputs[1];
    return maximum(body.inputs.size() > 2 ? sum - body.inputs[2] : sum, -1);
  });
}

void checkAgainstPlainLoops(StringRef algorithm, int seeds, function_ref<Value(Trial &)> build) {
  const char *factor = std::getenv("TENON_TRIALS");
  const char *mostFlops = std::getenv("TENON_TRIAL_FLOPS");
  const char *target = std::getenv("TENON_TRIAL_TARGET");
  for (int seed = 0; seed < seeds * (factor ? std::atof(factor) : 1); ++seed) {
    RandomSchedules schedules(algorithm, seed);
    CompileOptions scheduled{.schedules = &schedules}, plain;
    if (target)
      scheduled.target.names = {target};
    for (const Pass &pass : graphPasses())
      if (pass.name != "pack-block-weights") // which the plain lowering reads too
        plain.disabledPasses.push_back(pass.name.str());
    plain.disabledPasses.emplace_back("choose-schedules");

    std::string text;
    std::vector<std::vector<float>> results;
    auto isSmall = [&](const Trial &trial) {
      return !mostFlops || llvm::sum_of(trial.inRun(schedules.flops)) <= std::atoll(mostFlops);
    };
    for (const CompileOptions &options : {plain, scheduled}) {
      text.clear();
      Contents outputs;
      std::string error = toString(runTrial(options, seed, build, isSmall, text).moveInto(outputs));
      ASSERT_EQ(error, "") << "seed " << seed << "\n" << schedules.drawn << text;
      for (const std::string &output : outputs)
        std::memcpy(results.emplace_back(output.size() / sizeof(float)).data(), output.data(),
                    output.size());
    }
    if (results.size() < 2)
      continue;
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + schedules.drawn + text);
    ASSERT_NE(schedules.drawn, "");
    float largest = 1;
    for (float expected : results[0])
      largest = std::isfinite(expected) ? std::max(largest, std::abs(expected)) : largest;
    for (auto [position, expected, found] : llvm::enumerate(results[0], results[1]))
      if (expected != found)
        ASSERT_NEAR(found, expected, 3e-5 * largest) << "at " << position;
  }
}

} // namespace tenon::testing
