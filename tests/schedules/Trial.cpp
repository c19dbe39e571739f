#include "tests/schedules/Trial.h"

#include "compiler/ModuleBuilder.h"
#include "compiler/Pipeline.h"
#include "compiler/ScheduleSource.h"
#include "compiler/Targets.h"
#include "schedules/Description.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <tenon/runtime.hpp>
#include <unistd.h>

namespace tenon::testing {
namespace {

/// Draws a legal schedule of one algorithm for each kernel that it applies to. A GPU has other
/// algorithms, of which any will do.
class RandomSchedules : public ScheduleSource {
public:
  RandomSchedules(StringRef algorithm, uint64_t seed) : algorithm_(algorithm), random_(seed) {}

  std::optional<Schedule> find(Workload workload, StringRef) override {
    flops += flopsOf(workload.op);
    SmallVector<const Algorithm *> algorithms = algorithmsFor(workload);
    std::ranges::shuffle(algorithms, random_);
    bool isGpu = workload.target.device == Device::OpenClGpu;
    for (const Algorithm *algorithm : algorithms) {
      if (isGpu ? algorithm->name() == plainSchedule().name : algorithm->name() != algorithm_)
        continue;
      // Some knobs keep their defaults, so that those are covered too.
      for (int attempt = 0; attempt < 1000; ++attempt) {
        Schedule schedule = algorithm->defaultSchedule(workload);
        for (const Knob &knob : algorithm->space(workload))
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
  int64_t flops = 0;

private:
  StringRef algorithm_;
  std::mt19937_64 random_;
};

/// Floats that end, or else begin, at a page which cannot be touched.
class Guarded {
public:
  Guarded(size_t count, bool atEnd)
      : count(count), bytes_(llvm::alignTo(count * 4, page) + 2 * page) {
    pages_ =
        static_cast<char *>(mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages_ + page, bytes_ - 2 * page, PROT_READ | PROT_WRITE);
    data = reinterpret_cast<float *>(atEnd ? pages_ + bytes_ - page - count * 4 : pages_ + page);
  }
  Guarded(const Guarded &) = delete;
  ~Guarded() { munmap(pages_, bytes_); }

  float *data;
  size_t count;

private:
  static constexpr size_t page = 1 << 16;
  char *pages_;
  size_t bytes_;
};

/// The host's instructions, with the vectors of this or of another machine.
Target targetFor(const TargetOptions &options, uint64_t seed) {
  Target target = llvm::cantFail(resolveTargets(options, 2)).front();
  if (seed % 4 >= 2 && target.device != Device::OpenClGpu) {
    target.lanes = seed % 4 == 2 ? 4 : 16;
    target.registers = 32;
  }
  return target;
}

mlir::DictionaryAttr portAttributes(OpBuilder &builder, StringRef name, const Layout &layout) {
  return builder.getDictionaryAttr(
      {builder.getNamedAttr(port::name, builder.getStringAttr(name)),
       builder.getNamedAttr(port::dtype, builder.getStringAttr("float32")),
       builder.getNamedAttr(layoutAttr, builder.getStringAttr(layout.str()))});
}

/// Writes the trial's module to `descriptor`, and its graph to `text`.
Error compileTrial(CompileOptions options, uint64_t seed, function_ref<Value(Trial &)> build,
                   int descriptor, std::string &text) {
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
  if (trial.block)
    options.sparse.blocks["w"] = {trial.block->rows, trial.block->columns};

  Target target = targetFor(options.target, seed);
  ModuleBuilder module(compilation, {target});
  if (Error error = runPasses(compilation, graphPasses(), function, target))
    return error;
  if (Error error = module.addVariant(function, target))
    return error;
  return module.write(descriptor);
}

std::vector<float> runTrial(int descriptor, uint64_t seed) {
  Module module = Module::fromDescriptor(descriptor);
  std::mt19937_64 random(seed);
  std::deque<Guarded> inputs;
  std::vector<TenonTensor> tensors;
  for (const TensorInfo &info : module.inputs()) {
    Guarded &input = inputs.emplace_back(info.count(), seed % 3 != 0);
    std::generate_n(input.data, input.count,
                    [&] { return std::normal_distribution<float>()(random); });
    tensors.push_back(info.view(input.data));
  }
  TensorInfo info = module.outputs().front();
  Guarded output(info.count(), seed % 3 != 0);
  std::fill_n(output.data, output.count, NAN);
  Context(module).run(tensors, info.view(output.data));
  return {output.data, output.data + output.count};
}

} // namespace

Trial::Trial(FuncOp function, OpBuilder &builder, uint64_t seed)
    : graph(builder, builder.getUnknownLoc()), function_(function), random_(seed) {}

int64_t Trial::between(int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(random_);
}

Extent Trial::awkward(Extent most) {
  constexpr Extent extents[] = {1,  2,  3,  4,  5,  7,  8,  9,  13, 15,  16,
                                17, 24, 31, 32, 33, 48, 64, 65, 97, 128, 257};
  return oneOf(ArrayRef(extents).take_while([&](Extent extent) { return extent <= most; }));
}

Layout Trial::layoutFor(ArrayRef<Extent> shape) {
  if (shape.empty() || chance(0.4))
    return Layout::plain(shape);
  int64_t inner = between(0, std::ssize(shape) - 1);
  Extent size = oneOf({0, 3, 4, 8, 16});
  return Layout::blocked(shape, inner, size, between(0, inner));
}

Value Trial::input(ArrayRef<Extent> shape) {
  unsigned number = function_.getNumArguments();
  std::ignore = function_.insertArgument(
      number, mlir::RankedTensorType::get(shape, graph.builder.getF32Type()),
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
                               mlir::RankedTensorType::get(shape, graph.builder.getF32Type()),
                               std::move(elements));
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
      plain.disabledPasses.push_back(pass.name.str());
    plain.disabledPasses.emplace_back("choose-schedules");

    std::string text;
    std::vector<std::vector<float>> results;
    for (const CompileOptions &options : {plain, scheduled}) {
      int descriptor = memfd_create("trial", 0);
      text.clear();
      std::string error = toString(compileTrial(options, seed, build, descriptor, text));
      ASSERT_EQ(error, "") << "seed " << seed << "\n" << text;
      if (!mostFlops || schedules.flops <= std::atoll(mostFlops))
        results.push_back(runTrial(descriptor, seed));
      close(descriptor);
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
