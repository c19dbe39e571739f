#include "compiler/opencl/Printer.h"

#include "compiler/opencl/Expressions.h"
#include "compiler/opencl/SoftDoubles.h"
#include "schedules/gpu/WorkGroup.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using llvm::formatv;

namespace tenon::opencl {
namespace {

using Text = std::string;

/// The generator has already unrolled such a loop as far as registers allow, so the driver must
/// not.
bool holdsBarrier(scf::ForOp loop) {
  return llvm::any_of(loop.getOps<LLVM::CallOp>(),
                      [](LLVM::CallOp call) { return call.getCallee() == "barrier"; });
}

class Printer {
public:
  explicit Printer(const Signature &signature) : signature_(signature) {}

  Expected<Text> print(LLVM::LLVMFuncOp function) {
    printHeader(function.getName());
    ++depth_;
    for (auto [number, firstElement] : llvm::enumerate(signature_.firstElements)) {
      line("__global char *t{0} = buffer{0} + offset{0};", number);
      pointers_[function.getArgument(number)] = {AddressSpace::Global, formatv("t{0}", number), "",
                                                 firstElement, signature_.holdsHalves[number]};
    }
    auto symbols = function.getArguments().drop_front(signature_.firstElements.size()).drop_back(2);
    for (auto [number, symbol] : llvm::enumerate(symbols))
      names_[symbol] = formatv("size{0}", number);
    pointers_[function.getArgument(function.getNumArguments() - 2)] = printScratch();
    // The task. Another name would change the source, and so void every cached binary.
    names_[function.getArguments().back()] = "tile";
    if (signature_.groups == signature_.tasks) {
      line("ulong tile = (uint)get_group_id(0);");
      print(function.front());
    } else {
      line("for (ulong tile = get_group_id(0); tile < {0}; tile += {1}) {{",
           countOf(signature_.tasks),
           signature_.groups.isFixed() ? signature_.groups.str() : "get_num_groups(0)");
      printNested(function.front(), {});
      line("}");
    }
    --depth_;
    line("}");
    if (unknown_)
      return fail(Fault::Bug, "{0} holds the op {1}, which cannot be printed as OpenCL C",
                  function.getName(), unknown_->getName().getStringRef());
    return std::move(text_);
  }

private:
  template <typename... Parts>
  void line(const char *form, const Parts &...parts) {
    text_.append(2 * depth_, ' ');
    text_ += formatv(form, parts...).str() + '\n';
  }

  void printHeader(StringRef name) {
    SmallVector<Text> parameters;
    auto add = [&](const Text &suffix) {
      parameters.push_back(formatv("__global char *restrict buffer{0}, ulong offset{0}", suffix));
    };
    for (size_t number = 0; number < signature_.firstElements.size(); ++number)
      add(std::to_string(number));
    if (signature_.scratch == AddressSpace::Global)
      add("_scratch");
    if (signature_.partialBytes != 0)
      add("_partials");
    if (signature_.canFail)
      add("_failure");
    for (size_t number = 0; number < signature_.sizes.size(); ++number)
      parameters.push_back(formatv("ulong size{0}", number));
    line("\n__kernel __attribute__((reqd_work_group_size({0}, 1, 1)))", signature_.items);
    line("void {0}(\n    {1}) {{", name, llvm::join(parameters, ",\n    "));
  }

  /// The tasks or the scratch bytes, as a number or as a parameter.
  Text countOf(Extent count) const {
    if (count.isFixed())
      return count.str();
    return formatv("size{0}", llvm::find(signature_.sizes, count) - signature_.sizes.begin());
  }

  Pointer printScratch() {
    StringRef space = qualifierOf(signature_.scratch);
    if (signature_.scratch == AddressSpace::Global) {
      line("__global char *scratch = buffer_scratch + offset_scratch + get_group_id(0) * {0};",
           countOf(signature_.scratchBytes));
    } else if (signature_.scratchBytes > 0) {
      line("{0} float memory[{1}] __attribute__((aligned(64)));", space,
           signature_.scratchBytes.fixed() / 4);
      line("{0} char *scratch = ({0} char *)memory;", space);
    }
    return {signature_.scratch, "scratch"};
  }

  Text newName() { return "v" + std::to_string(variables_++); }

  Text define(Value value, const Text &expression) {
    Text name = names_[value] = newName();
    line("{0} {1} = {2};", typeName(value.getType()), name, expression);
    return name;
  }

  Text nameOf(Value value) const { return names_.lookup(value); }
  SmallVector<Text> namesOf(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return nameOf(value); });
  }

  void print(Block &block) {
    for (Operation &op : block)
      llvm::TypeSwitch<Operation *>(&op)
          .Case<mlir::arith::ConstantOp, scf::ForOp, scf::IfOp, LLVM::AllocaOp, LLVM::GEPOp,
                LLVM::LoadOp, LLVM::StoreOp, LLVM::MaskedLoadOp, LLVM::MaskedStoreOp,
                LLVM::Prefetch, LLVM::CallOp, LLVM::ReturnOp>([&](auto known) { printOp(known); })
          .Case([](scf::YieldOp) {})
          .Default([&](Operation *) {
            if (std::optional<Text> expression = expressionOf(&op, namesOf(op.getOperands())))
              define(op.getResult(0), *expression);
            else if (!unknown_)
              unknown_ = &op;
          });
  }

  /// Prints `block` one level in, and assigns what it yields to `results`.
  void printNested(Block &block, ValueRange results, ValueRange carried = {}) {
    ++depth_;
    // The body reads copies, since the assignments at its end would overwrite each other's sources.
    for (auto [argument, result] : llvm::zip(carried, results))
      define(argument, nameOf(result));
    print(block);
    for (auto [result, yielded] : llvm::zip(results, block.getTerminator()->getOperands()))
      line("{0} = {1};", nameOf(result), nameOf(yielded));
    --depth_;
  }

  void printOp(mlir::arith::ConstantOp op) { names_[op] = literal(op.getValue()); }

  void printOp(scf::ForOp op) {
    for (auto [result, initial] : llvm::zip(op.getResults(), op.getInitArgs()))
      define(result, nameOf(initial));
    Text counter = names_[op.getInductionVar()] = newName();
    if (!signature_.mayUnroll || holdsBarrier(op))
      line("#pragma unroll 1");
    bool isWide = op.getInductionVar().getType().isInteger(64);
    line("for (u{0} {1} = {2}; ({0}){1} < ({0}){3}; {1} += {4}) {{", isWide ? "long" : "int",
         counter, nameOf(op.getLowerBound()), nameOf(op.getUpperBound()), nameOf(op.getStep()));
    printNested(*op.getBody(), op.getResults(), op.getRegionIterArgs());
    line("}");
  }

  void printOp(scf::IfOp op) {
    for (Value result : op.getResults())
      line("{0} {1};", typeName(result.getType()), names_[result] = newName());
    line("if ({0}) {{", nameOf(op.getCondition()));
    printNested(*op.thenBlock(), op.getResults());
    if (op.elseBlock()) {
      line("} else {{");
      printNested(*op.elseBlock(), op.getResults());
    }
    line("}");
  }

  void printOp(LLVM::AllocaOp op) {
    Text name = newName();
    line("{0} {1}[{2}];", typeName(op.getElemType()), name, nameOf(op.getArraySize()));
    pointers_[op] = {AddressSpace::Private, "(__private char *)" + name};
  }

  void printOp(LLVM::GEPOp op) {
    Pointer pointer = pointers_.lookup(op.getBase());
    Value index = op.getDynamicIndices().front();
    int64_t bytes = pointer.bytesFor(op.getElemType());
    if (std::optional<int64_t> steps = mlir::getConstantIntValue(index)) {
      pointer.constant += *steps * bytes;
    } else {
      Text before = std::exchange(pointer.offset, newName());
      line("{0} {1} = {2}({0}){3} * {4};", signature_.hasSmallOffsets ? "int" : "long",
           pointer.offset, before.empty() ? "" : before + " + ", nameOf(index), bytes);
    }
    pointers_[op] = pointer;
  }

  /// `piece` of a value of `type` at `address`.
  MemoryAccess accessTo(Value address, Type type, Piece piece, uint64_t alignment = 1) const {
    Pointer pointer = pointers_.lookup(address);
    Type element = mlir::getElementTypeOrSelf(type);
    return {qualifierOf(pointer.space),
            typeName(element),
            piece.count,
            pointer.plus(piece.first * pointer.bytesFor(element)),
            piece.count * bytesOf(element) <= static_cast<int64_t>(alignment),
            pointer.holdsHalves};
  }

  void printOp(LLVM::LoadOp op) {
    auto load = [&](Piece piece) {
      return accessTo(op.getAddr(), op.getType(), piece, op.getAlignment().value_or(1)).load();
    };
    SmallVector<Piece, 4> pieces = piecesOf(op.getType());
    Text name = define(op, pieces.size() == 1 ? load(pieces[0]) : "0");
    if (pieces.size() > 1)
      for (Piece piece : pieces)
        line("{0} = {1};", swizzle(name, piece.first, piece.count), load(piece));
  }

  void printOp(LLVM::StoreOp op) {
    Type type = op.getValue().getType();
    SmallVector<Piece, 4> pieces = piecesOf(type);
    for (Piece piece : pieces) {
      Text value = nameOf(op.getValue());
      if (isa<mlir::VectorType>(type) && (pieces.size() > 1 || piece.count == 1))
        value = swizzle(value, piece.first, piece.count);
      line("{0};", accessTo(op.getAddr(), type, piece, op.getAlignment().value_or(1)).store(value));
    }
  }

  /// OpenCL C has no masked accesses, so each lane has a test of its own.
  void forEachLane(Value mask, function_ref<Text(int64_t)> statement) {
    for (int64_t lane : llvm::seq(cast<mlir::VectorType>(mask.getType()).getNumElements()))
      line("if ({0}) {1};", swizzle(nameOf(mask), lane), statement(lane));
  }

  void printOp(LLVM::MaskedLoadOp op) {
    Text name = define(op, nameOf(op.getPassThru()));
    forEachLane(op.getMask(), [&](int64_t lane) {
      return swizzle(name, lane) + " = " + accessTo(op.getData(), op.getType(), {lane, 1}).load();
    });
  }

  void printOp(LLVM::MaskedStoreOp op) {
    Value vector = op.getValue();
    forEachLane(op.getMask(), [&](int64_t lane) {
      return accessTo(op.getData(), vector.getType(), {lane, 1})
          .store(swizzle(nameOf(vector), lane));
    });
  }

  void printOp(LLVM::Prefetch op) {
    line("PREFETCH({0});", pointers_.lookup(op.getAddr()).plus(0));
  }

  void printOp(LLVM::CallOp op) {
    if (op.getCallee() == "barrier")
      return line("barrier(CLK_LOCAL_MEM_FENCE);");
    if (op.getCallee() == gpu::partialsFunction) {
      pointers_[op.getResult()] = {AddressSpace::Global, "buffer_partials + offset_partials"};
      return;
    }
    define(op.getResult(),
           formatv("{0}{1}({2})", op.getCallee()->starts_with("get_") ? "(uint)" : "",
                   *op.getCallee(), llvm::join(namesOf(op.getArgOperands()), ", ")));
  }

  void printOp(LLVM::ReturnOp op) {
    if (signature_.canFail)
      line("if ({0}) *(__global int *)(buffer_failure + offset_failure) = 1;", nameOf(op.getArg()));
  }

  const Signature &signature_;
  Text text_;
  size_t depth_ = 0, variables_ = 0;
  llvm::DenseMap<Value, Text> names_;
  llvm::DenseMap<Value, Pointer> pointers_;
  Operation *unknown_ = nullptr;
};

} // namespace

Expected<Text> printKernel(Operation *function, const Signature &signature) {
  auto own = cast<LLVM::LLVMFuncOp>(function);
  Expected<Text> native = Printer(signature).print(own);
  if (!native || !usesDoubles(function))
    return native;
  mlir::OwningOpRef<LLVM::LLVMFuncOp> soft = own.clone();
  softenDoubles(*soft);
  Expected<Text> emulated = Printer(signature).print(*soft);
  if (!emulated)
    return emulated;
  return "\n#ifdef EMULATE_DOUBLES" + *emulated + "#else" + *native + "#endif\n";
}

} // namespace tenon::opencl
