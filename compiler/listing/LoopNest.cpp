#include "compiler/listing/LoopNest.h"

#include "compiler/listing/ValueNames.h"
#include "schedules/emit/Kernel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;

namespace tenon {
namespace {

/// The text goes into the module, which should stay small.
constexpr size_t mostLines = 150, mostTerms = 6;

using Lines = std::vector<std::string>;

Lines indented(std::string header, const Lines &body) {
  Lines lines{std::move(header)};
  for (const std::string &line : body)
    lines.push_back("  " + line);
  return lines;
}

/// "f32", or "f32x8" for a vector.
std::string nameOf(Type type) {
  std::string name = llvm::formatv("{0}", mlir::getElementTypeOrSelf(type));
  if (auto vector = dyn_cast<mlir::VectorType>(type))
    name += "x" + std::to_string(vector.getNumElements());
  return name;
}

/// Counts things by their names, in the order in which they first come.
class Tally {
public:
  void add(const std::string &name) { ++counts_[name]; }
  bool empty() const { return counts_.empty(); }

  /// "2 f32x8, 6 f32"
  std::string str() const {
    SmallVector<std::string> terms;
    int64_t others = 0;
    for (const auto &[name, count] : counts_) {
      if (terms.size() < mostTerms)
        terms.push_back(llvm::formatv("{0} {1}", count, name));
      else
        others += count;
    }
    if (others > 0)
      terms.push_back(llvm::formatv("{0} more", others));
    return llvm::join(terms, ", ");
  }

private:
  llvm::MapVector<std::string, int64_t, llvm::StringMap<unsigned>> counts_;
};

/// Sums up the ops between two loops or branches.
class StraightLine {
public:
  explicit StraightLine(const ValueNames &names) : names_(names) {}

  void add(Operation *op) {
    if (isa<LLVM::LoadOp, LLVM::MaskedLoadOp>(op))
      addAccess(loads_, op, op->getResult(0), "from", op->getOperand(0));
    else if (isa<LLVM::StoreOp, LLVM::MaskedStoreOp>(op))
      addAccess(stores_, op, op->getOperand(0), "to", op->getOperand(1));
    else if (isa<LLVM::Prefetch>(op))
      prefetches_.add("from " + names_.bufferOf(op->getOperand(0)));
    else if (isArithmetic(op))
      arithmetic_.add(instructionOf(op) + " " + nameOf(op->getResult(0).getType()));
  }

  Lines lines() const {
    Lines lines;
    for (auto [verb, tally] : {std::pair{"prefetch ", &prefetches_},
                               {"load ", &loads_},
                               {"compute ", &arithmetic_},
                               {"store ", &stores_}})
      if (!tally->empty())
        lines.push_back(verb + tally->str());
    return lines;
  }

private:
  /// On data, as far as its type tells: an index is an i64, and a test of one an i1.
  static bool isArithmetic(Operation *op) {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0)
      return false;
    Type type = op->getResult(0).getType();
    return !type.isInteger(64) && !type.isInteger(1) && !isa<LLVM::LLVMPointerType>(type);
  }

  static std::string instructionOf(Operation *op) {
    auto intrinsic = dyn_cast<LLVM::CallIntrinsicOp>(op);
    StringRef name = intrinsic ? intrinsic.getIntrin() : op->getName().getStringRef();
    return name.split('.').second.str();
  }

  void addAccess(Tally &tally, Operation *op, Value data, StringRef direction, Value pointer) {
    StringRef masked = isa<LLVM::MaskedLoadOp, LLVM::MaskedStoreOp>(op) ? "masked " : "";
    if (std::string buffer = names_.bufferOf(pointer); !buffer.empty())
      tally.add(llvm::formatv("{0}{1} {2} {3}", masked, nameOf(data.getType()), direction, buffer));
  }

  const ValueNames &names_;
  Tally prefetches_, loads_, arithmetic_, stores_;
};

/// A call that is made for its effect, so that the ops before and after it must stay apart.
bool isBarrier(Operation *op) { return isa<LLVM::CallOp>(op) && op->getNumResults() == 0; }

class Printer {
public:
  Printer(const Kernel &kernel, Block &entry) : names_(kernel, entry) {}

  /// Equal statements in a row, as unrolling leaves them, are printed once.
  Lines print(Block &block) {
    Lines lines;
    std::vector<Lines> statements = statementsOf(block);
    for (auto first = statements.begin(); first != statements.end();) {
      auto last = std::find_if(first, statements.end(), [&](auto &it) { return it != *first; });
      llvm::append_range(lines, last - first == 1
                                    ? *first
                                    : indented(llvm::formatv("{0} times:", last - first), *first));
      first = last;
    }
    return lines;
  }

private:
  std::vector<Lines> statementsOf(Block &block) {
    std::vector<Lines> statements;
    std::optional<StraightLine> run(names_);
    for (Operation &op : block) {
      if (op.getNumRegions() == 0 && !isBarrier(&op)) {
        run->add(&op);
        continue;
      }
      statements.push_back(run->lines());
      run.emplace(names_);
      statements.push_back(printStatement(&op));
    }
    statements.push_back(run->lines());
    llvm::erase_if(statements, std::mem_fn(&Lines::empty));
    return statements;
  }

  Lines printStatement(Operation *op) {
    if (isBarrier(op))
      return {(cast<LLVM::CallOp>(op).getCallee().value_or("") + "()").str()};
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return print(loop);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return print(branch);
    Lines body;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(body, print(block));
    return indented(op->getName().stripDialect().str() + ":", body);
  }

  Lines print(scf::ForOp loop) {
    std::string begin = names_.formulaOf(loop.getLowerBound());
    std::string step = names_.formulaOf(loop.getStep());
    std::string range = names_.formulaOf(loop.getUpperBound());
    if (begin != "0" || step != "1")
      range = begin + ", " + range + (step == "1" ? "" : ", " + step);
    std::string header = llvm::formatv(
        "for {0} in range({1}):", names_.nameCounter(loop.getInductionVar(), depth_), range);
    Tally carried;
    for (Type type : loop.getResultTypes())
      carried.add(nameOf(type));
    if (!carried.empty())
      header += "  # carries " + carried.str();
    ++depth_;
    Lines body = print(*loop.getBody());
    --depth_;
    return indented(header, body.empty() ? Lines{"pass"} : body);
  }

  Lines print(scf::IfOp branch) {
    Lines body = print(*branch.thenBlock());
    Lines lines = indented("if " + names_.formulaOf(branch.getCondition()) + ":",
                           body.empty() ? Lines{"pass"} : body);
    if (!branch.elseBlock())
      return lines;
    Lines rest = print(*branch.elseBlock());
    if (isOneBranch(rest))
      rest.front().insert(0, "el");
    else if (!rest.empty())
      rest = indented("else:", rest);
    llvm::append_range(lines, rest);
    return lines;
  }

  static bool isOneBranch(const Lines &lines) {
    return !lines.empty() && lines.front().starts_with("if ") &&
           llvm::all_of(llvm::drop_begin(lines), [](const std::string &line) {
             return line.starts_with(" ") || line.starts_with("el");
           });
  }

  ValueNames names_;
  size_t depth_ = 0;
};

} // namespace

std::string printLoopNest(const Kernel &kernel, Operation *function) {
  Block &entry = function->getRegion(0).front();
  const char *header = kernel.tasks.isFixed()
                           ? "parallel for task in range({0}):"
                           : "parallel for task in range(...):  # {0} at the typical sizes";
  Lines lines =
      indented(llvm::formatv(header, kernel.tasks.typical()), Printer(kernel, entry).print(entry));
  if (size_t count = lines.size(); count > mostLines) {
    lines.resize(mostLines);
    lines.push_back(llvm::formatv("# and {0} more lines", count - mostLines));
  }
  return llvm::join(lines, "\n");
}

} // namespace tenon
