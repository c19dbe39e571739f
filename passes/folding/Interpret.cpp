#include "passes/folding/Interpret.h"

#include "passes/folding/ScalarOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace scf = mlir::scf;

namespace tenon {
namespace {

constexpr int64_t widestChunk = 512;

/// What dispatching an op costs, counted in elements.
constexpr int64_t dispatchCost = 128;

/// The work between two calls of `shouldStop`: some tens of milliseconds.
constexpr int64_t workBetweenStops = 1 << 24;

/// Calls `action` with a value of the C++ type that stores `element`. A half float is its bits: a
/// body only moves or bitcasts one.
void withStorage(Type element, auto action) {
  if (element.isF32() || element.isF64())
    return element.isF32() ? action(float{}) : action(double{});
  if (bytesOf(element) <= 2)
    return bytesOf(element) == 1 ? action(int8_t{}) : action(int16_t{});
  return bytesOf(element) == 4 ? action(int32_t{}) : action(int64_t{});
}

/// An operand or a result, with what each position along each dimension adds to the offset.
struct Table {
  Table(const ConstantView &view, char *writable = nullptr) : view(view), writable(writable) {
    for (size_t d = 0; d < view.layout.dimensions.size(); ++d) {
      const Factors &factors = view.layout.dimensions[d];
      strides.push_back(factors.size() == 1 ? factors[0].stride.fixed() : 0);
      offsets.push_back(factors.size() > 1 ? view.offsetsAlong(d) : std::vector<int64_t>());
    }
  }

  ConstantView view;
  char *writable;
  SmallVector<int64_t> strides;
  SmallVector<std::vector<int64_t>> offsets; ///< only for a dimension that has no one stride
};

/// Runs a body for a chunk of points in lockstep. Under loops and conditions, a mask says which
/// lanes count; the others compute on, so no op may trap whatever its operands.
class Interpreter {
public:
  Interpreter(ArrayRef<Extent> domain, EvaluationBudget &budget)
      : domain_(domain), capacity_(std::min(countOf(domain), widestChunk)), budget_(budget),
        position_(domain.size(), std::vector<Word>(capacity_)), offsets_(capacity_) {}

  Error run(Operation *op, ArrayRef<ConstantView> operands, ArrayRef<char *> results);

private:
  using Mask = std::vector<char>;

  Word *at(Value value) {
    std::vector<Word> &words = registers_[value];
    words.resize(capacity_);
    return words.data();
  }

  void moveTo(int64_t first);
  void locate(const Table &table, ArrayRef<const Word *> indices);
  SmallVector<const Word *> clamped(Value table, ValueRange indices);
  void load(const Table &table, Value result);
  void assign(ValueRange targets, ValueRange sources, const Mask &mask);
  void runBlock(Block &block, const Mask &mask);
  void runLoop(scf::ForOp loop, const Mask &mask);
  void runBranches(scf::IfOp branches, const Mask &mask);
  void write(WriteOp op, const Mask &mask);
  void compute(Operation *op);

  Shape domain_;
  int64_t capacity_, lanes_ = 0;
  EvaluationBudget &budget_;
  std::optional<std::string> failure_;
  std::vector<std::vector<Word>> position_, clamped_;
  std::vector<int64_t> offsets_;
  llvm::DenseMap<Value, std::vector<Word>> registers_;
  llvm::DenseMap<Value, const Table *> tables_;
};

void Interpreter::moveTo(int64_t first) {
  lanes_ = std::min(capacity_, countOf(domain_) - first);
  int64_t inside = 1;
  for (size_t d = domain_.size(); d-- > 0; inside *= domain_[d].fixed()) {
    Word *position = position_[d].data();
    int64_t index = first / inside % domain_[d].fixed(), left = inside - first % inside;
    for (int64_t lane = 0; lane < lanes_; lane += std::exchange(left, inside)) {
      std::fill_n(position + lane, std::min(left, lanes_ - lane), index);
      index = index + 1 == domain_[d] ? 0 : index + 1;
    }
  }
}

void Interpreter::locate(const Table &table, ArrayRef<const Word *> indices) {
  int64_t lanes = lanes_, *offsets = offsets_.data();
  std::fill_n(offsets, lanes, table.view.layout.offset.fixed());
  for (auto [index, stride, listed] : llvm::zip(indices, table.strides, table.offsets)) {
    if (!listed.empty())
      for (int64_t lane = 0; lane < lanes; ++lane)
        offsets[lane] += listed[index[lane]];
    else if (int64_t step = stride)
      for (int64_t lane = 0; lane < lanes; ++lane)
        offsets[lane] += index[lane] * step;
  }
}

SmallVector<const Word *> Interpreter::clamped(Value table, ValueRange indices) {
  clamped_.resize(std::max(clamped_.size(), indices.size()), std::vector<Word>(capacity_));
  SmallVector<const Word *> result;
  for (auto [index, extent, words] : llvm::zip(indices, fixed(shapeOf(table)), clamped_)) {
    const Word *given = at(index);
    for (int64_t lane = 0; lane < lanes_; ++lane)
      words[lane] = std::clamp<Word>(given[lane], 0, extent - 1);
    result.push_back(words.data());
  }
  return result;
}

void Interpreter::load(const Table &table, Value result) {
  withStorage(result.getType(), [&, words = at(result), lanes = lanes_]<typename T>(T) {
    for (int64_t lane = 0; lane < lanes; ++lane)
      words[lane] = toWord(table.view.at<T>(offsets_[lane]));
  });
}

void Interpreter::write(WriteOp op, const Mask &mask) {
  const Table &table = *tables_.at(op.getTable());
  locate(table, clamped(op.getTable(), op.getIndices()));
  withStorage(op.getValue().getType(), [&, words = at(op.getValue())]<typename T>(T) {
    for (int64_t lane = 0; lane < lanes_; ++lane)
      if (mask[lane])
        reinterpret_cast<T *>(table.writable)[offsets_[lane]] = fromWord<T>(words[lane]);
  });
}

void Interpreter::assign(ValueRange targets, ValueRange sources, const Mask &mask) {
  for (auto [target, source] : llvm::zip(targets, sources)) {
    Word *to = at(target), *from = at(source);
    for (int64_t lane = 0; lane < lanes_; ++lane)
      to[lane] = mask[lane] ? from[lane] : to[lane];
  }
}

void Interpreter::runLoop(scf::ForOp loop, const Mask &mask) {
  assign(loop.getInductionVar(), loop.getLowerBound(), mask);
  assign(loop.getResults(), loop.getInitArgs(), mask);
  Word *index = at(loop.getInductionVar());
  const Word *end = at(loop.getUpperBound()), *step = at(loop.getStep());
  Mask running = mask;
  while (!failure_) {
    for (int64_t lane = 0; lane < lanes_; ++lane)
      running[lane] &= index[lane] < end[lane];
    if (!llvm::is_contained(running, 1))
      return;
    assign(loop.getRegionIterArgs(), loop.getResults(), running);
    runBlock(*loop.getBody(), running);
    assign(loop.getResults(), loop.getBody()->back().getOperands(), running);
    for (int64_t lane = 0; lane < lanes_; ++lane)
      index[lane] += running[lane] ? step[lane] : 0;
  }
}

void Interpreter::runBranches(scf::IfOp branches, const Mask &mask) {
  const Word *condition = at(branches.getCondition());
  for (bool wanted : {true, false}) {
    Mask taken = mask;
    for (int64_t lane = 0; lane < lanes_; ++lane)
      taken[lane] &= (condition[lane] != 0) == wanted;
    for (Block &block : wanted ? branches.getThenRegion() : branches.getElseRegion()) {
      runBlock(block, taken);
      assign(branches.getResults(), block.back().getOperands(), taken);
    }
  }
}

void Interpreter::runBlock(Block &block, const Mask &mask) {
  int64_t before = budget_.work;
  budget_.work -= (lanes_ + dispatchCost) * std::distance(block.begin(), block.end());
  if (budget_.work < 0)
    failure_ = "it takes more work than the limit on constant folding";
  else if (before / workBetweenStops != budget_.work / workBetweenStops && budget_.shouldStop())
    failure_ = "interrupted";
  for (Operation &inner : block.without_terminator())
    llvm::TypeSwitch<Operation *>(&inner)
        .Case([&](IndexOp op) { llvm::copy(position_[op.getDimension()], at(op)); })
        .Case([&](ReadOp op) {
          locate(*tables_.at(op.getTable()), clamped(op.getTable(), op.getIndices()));
          load(*tables_.at(op.getTable()), op);
        })
        .Case([&](WriteOp op) { write(op, mask); })
        .Case([&](CheckOp op) {
          const Word *holds = at(op.getCondition());
          for (int64_t lane = 0; lane < lanes_; ++lane)
            if (mask[lane] && !holds[lane])
              failure_ = op.getMessage().str();
        })
        .Case([&](scf::ForOp op) { runLoop(op, mask); })
        .Case([&](scf::IfOp op) { runBranches(op, mask); })
        .Default([&](Operation *op) { compute(op); });
}

void Interpreter::compute(Operation *op) {
  if (!computeLanes(op, lanes_, [&](Value value) { return at(value); }))
    failure_ = (op->getName().getStringRef() + " is not allowed in a scalar body").str();
}

Error Interpreter::run(Operation *op, ArrayRef<ConstantView> operands, ArrayRef<char *> results) {
  auto map = dyn_cast<MapOp>(op);
  std::vector<Table> all(operands.begin(), operands.end());
  if (!map)
    for (auto [result, data] : llvm::zip(op->getResults(), results))
      all.emplace_back(
          ConstantView{data, Layout::plain(shapeOf(result)), bytesOf(elementOf(result))}, data);
  Block &body = op->getRegion(0).front();
  for (auto [argument, table] : llvm::zip(body.getArguments(), all))
    tables_[argument] = &table;

  SmallVector<const Word *> position;
  for (const std::vector<Word> &along : position_)
    position.push_back(along.data());
  for (int64_t first = 0; first < countOf(domain_) && !failure_; first += capacity_) {
    moveTo(first);
    for (size_t input = 0; map && input < map.getInputs().size(); ++input) {
      locate(all[input], position);
      load(all[input], body.getArgument(input));
    }
    runBlock(body, Mask(lanes_, 1));
    if (map)
      withStorage(elementOf(map), [&, words = at(body.back().getOperand(0))]<typename T>(T) {
        std::transform(words, words + lanes_, reinterpret_cast<T *>(results[0]) + first,
                       [](Word word) { return fromWord<T>(word); });
      });
  }
  return failure_ ? badInput("{0}", *failure_) : Error::success();
}

} // namespace

Error interpret(Operation *op, ArrayRef<Extent> domain, ArrayRef<ConstantView> operands,
                ArrayRef<char *> results, EvaluationBudget &budget) {
  return Interpreter(domain, budget).run(op, operands, results);
}

} // namespace tenon
