#include "passes/fusion/JoinEpilogues.h"

#include "ir/support/Invariant.h"
#include "ir/weights/Constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace arith = mlir::arith;

namespace tenon {
namespace {

/// A scalar of a member's epilogue: a value, or else a number.
struct Scalar {
  Value value;
  mlir::TypedAttr number;

  static Scalar of(Value value) {
    mlir::TypedAttr number;
    return mlir::matchPattern(value, mlir::m_Constant(&number)) ? Scalar{{}, number}
                                                                : Scalar{value};
  }

  Operation *op() const { return value ? value.getDefiningOp() : nullptr; }
  Type type() const { return value ? value.getType() : number.getType(); }
  const void *identity() const {
    return value ? value.getAsOpaquePointer() : number.getAsOpaquePointer();
  }

  /// Its position among the extras, where the sum is -1.
  std::optional<int64_t> extra() const {
    auto argument = llvm::dyn_cast_or_null<mlir::BlockArgument>(value);
    return argument ? std::optional(int64_t{argument.getArgNumber()} - 1) : std::nullopt;
  }

  bool isSum() const { return extra() == -1; }
  bool isParameter() const { return !op() && !isSum(); }
};

/// One for each member.
using Scalars = SmallVector<Scalar, 3>;

/// The second operand with which `op` changes nothing, if it has one and is given a parameter
/// there.
mlir::TypedAttr neutralOperandOf(Operation *op) {
  if (!llvm::isa_and_nonnull<arith::MulFOp, arith::AddFOp, arith::AddIOp, arith::SubIOp>(op) ||
      !Scalar::of(op->getOperand(1)).isParameter())
    return {};
  Type type = op->getResult(0).getType();
  if (type.isInteger())
    return mlir::IntegerAttr::get(type, 0);
  return mlir::FloatAttr::get(type, isa<arith::MulFOp>(op) ? 1.0 : -0.0);
}

bool areAlike(Operation *a, Operation *b) {
  return a && b && a->getName() == b->getName() && a->getNumRegions() == 0 &&
         a->getAttrDictionary() == b->getAttrDictionary() &&
         llvm::equal(a->getOperandTypes(), b->getOperandTypes()) &&
         llvm::equal(a->getResultTypes(), b->getResultTypes());
}

/// Walks all the epilogues together, from what they yield.
class Joiner {
public:
  Joiner(const GraphBuilder &graph, ArrayRef<MatmulOp> members, MatmulOp joined)
      : graph_(graph), members_(members), joined_(joined), inner_(joined.getContext()),
        body_(inner_.createBlock(&joined.getEpilogue(), {}, elementOf(joined), graph.location)) {}

  bool run() {
    Value result = join(llvm::map_to_vector<3>(members_, [](MatmulOp member) {
      return Scalar::of(member.getEpilogue().front().getTerminator()->getOperand(0));
    }));
    if (!result)
      return false;
    YieldOp::create(inner_, graph_.location, result);
    joined_->getResult(0).setType(tensorOf(shapeOf(joined_), result.getType()));
    return true;
  }

private:
  Value join(const Scalars &scalars) {
    auto key = llvm::map_to_vector(scalars, std::mem_fn(&Scalar::identity));
    if (auto known = known_.find(key); known != known_.end())
      return known->second;
    if (!llvm::all_equal(llvm::map_range(scalars, std::mem_fn(&Scalar::type))))
      return nullptr;
    if (llvm::all_of(scalars, std::mem_fn(&Scalar::isSum)))
      return body_->getArgument(0);
    bool areParameters = llvm::all_of(scalars, std::mem_fn(&Scalar::isParameter));
    return known_[key] = areParameters ? joinParameters(scalars) : joinOps(scalars);
  }

  Value joinOps(const Scalars &scalars) {
    Operation *model = scalars[0].op();
    if (!llvm::all_of(scalars, [&](Scalar each) { return areAlike(each.op(), model); })) {
      const auto *longer =
          llvm::find_if(scalars, [](Scalar it) { return neutralOperandOf(it.op()); });
      if (longer == scalars.end())
        return nullptr;
      model = longer->op();
    }
    SmallVector<Value> operands;
    for (unsigned i = 0; i < model->getNumOperands(); ++i) {
      operands.push_back(join(llvm::map_to_vector<3>(scalars, [&](Scalar each) {
        if (areAlike(each.op(), model))
          return Scalar::of(each.op()->getOperand(i));
        return i == 0 ? each : Scalar{{}, neutralOperandOf(model)};
      })));
      if (!operands.back())
        return nullptr;
    }
    Operation *clone = inner_.clone(*model);
    clone->setOperands(operands);
    return clone->getResult(0);
  }

  Value joinParameters(const Scalars &scalars) {
    if (scalars[0].number &&
        llvm::all_equal(llvm::map_range(scalars, std::mem_fn(&Scalar::identity))))
      return arith::ConstantOp::create(inner_, graph_.location, scalars[0].number);
    SmallVector<Value> tensors;
    for (auto [member, scalar] : llvm::zip(members_, scalars))
      tensors.push_back(tensorFor(member, scalar));
    Value extra = llvm::all_of(tensors, [](Value it) { return isUniformAlong(it, 0); })
                      ? sideBySide(tensors)
                      : sharedColumn(tensors);
    if (!extra) {
      for (Value tensor : tensors)
        if (tensor.use_empty())
          eraseWithOperands(tensor.getDefiningOp());
      return nullptr;
    }
    joined_.getExtrasMutable().append(graph_.broadcast(extra, shapeOf(joined_)));
    return body_->addArgument(elementOf(extra), graph_.location);
  }

  Value tensorFor(MatmulOp member, Scalar parameter) const {
    if (std::optional<int64_t> extra = parameter.extra())
      return member.getExtras()[*extra];
    auto single = tensorOf({1, 1}, parameter.type());
    auto elements = mlir::DenseElementsAttr::get(single, mlir::Attribute(parameter.number));
    return graph_.broadcast(
        ConstantOp::create(graph_.builder, graph_.location, single, elements, nullptr),
        shapeOf(member));
  }

  static bool isUniformAlong(Value tensor, int64_t dimension) {
    std::optional<Layout> layout = layoutFromPlainRoot(tensor);
    return layout && layout->isUniformAlong(dimension);
  }

  Value sideBySide(ArrayRef<Value> tensors) const {
    auto rows =
        llvm::map_to_vector(tensors, [&](Value it) { return graph_.sliceAlong(it, 0, 0, 1); });
    Value row = graph_.concat(rows, 1);
    if (!llvm::all_of(rows, [](Value it) { return viewConstant(it).has_value(); }))
      return row;
    std::vector<char> bytes(bytesOf(row).fixed());
    char *end = bytes.data();
    for (Value part : rows) {
      unwrap(viewConstant(part)).copyTo(end);
      end += bytesOf(part).fixed();
    }
    Value constant = createConstant(graph_.builder, graph_.location, withShape(row, shapeOf(row)),
                                    std::move(bytes));
    eraseWithOperands(row.getDefiningOp());
    return constant;
  }

  /// The one column that all of `tensors` repeat, as they do the sums of their input's rows.
  Value sharedColumn(ArrayRef<Value> tensors) const {
    auto columnOf = [](Value tensor) {
      Layout layout = unwrap(layoutFromPlainRoot(tensor));
      return std::tuple(rootOf(tensor), layout.dimensions[0], layout.offset);
    };
    bool isShared = llvm::all_of(tensors, [](Value it) { return isUniformAlong(it, 1); }) &&
                    llvm::all_equal(llvm::map_to_vector(tensors, columnOf));
    return isShared ? graph_.sliceAlong(tensors[0], 1, 0, 1) : nullptr;
  }

  const GraphBuilder &graph_;
  ArrayRef<MatmulOp> members_;
  MatmulOp joined_;
  OpBuilder inner_;
  Block *body_;
  std::map<SmallVector<const void *>, Value> known_;
};

} // namespace

bool joinEpilogues(const GraphBuilder &graph, ArrayRef<MatmulOp> members, MatmulOp joined) {
  auto isBare = [](MatmulOp member) { return member.getEpilogue().empty(); };
  if (llvm::any_of(members, isBare))
    return llvm::all_of(members, isBare);
  return Joiner(graph, members, joined).run();
}

} // namespace tenon
