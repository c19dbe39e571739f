#include "compiler/host/HostEmitter.h"

#include "ir/host/HostOps.h"
#include "ir/support/CheckMessage.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

namespace scf = mlir::scf;

namespace tenon {

Expr HostEmitter::integer(int64_t number) const {
  return Expr::integer(builder, location, builder.getI64Type(), number);
}

Type HostEmitter::addressType() const { return builder.getType<host::AddressType>(); }

Value HostEmitter::offset(Value address, Expr bytes) const {
  return create<host::OffsetOp>(addressType(), address, bytes);
}

void HostEmitter::require(Expr value, Expr low, Expr high, StringRef message) {
  int64_t check = llvm::find(checks_, message) - checks_.begin();
  if (check == std::ssize(checks_))
    checks_.push_back(message.str());
  create<host::RequireOp>(call, value, low, high, static_cast<uint32_t>(firstStatus_ + check));
}

void HostEmitter::branch(Expr condition, function_ref<void()> ifTrue,
                         function_ref<void()> ifFalse) const {
  auto both = create<scf::IfOp>(condition, /*withElseRegion=*/static_cast<bool>(ifFalse));
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(both.thenYield());
  ifTrue();
  if (!ifFalse)
    return;
  builder.setInsertionPoint(both.elseYield());
  ifFalse();
}

void HostEmitter::repeat(function_ref<Expr()> trip) const {
  auto loop = create<scf::WhileOp>(mlir::TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&loop.getBefore());
  Value goesOn = trip();
  create<scf::ConditionOp>(goesOn, ValueRange());
  builder.createBlock(&loop.getAfter());
  create<scf::YieldOp>();
}

HostVariable::HostVariable(const HostEmitter &emitter, Type type)
    : emitter_(&emitter), type_(type),
      variable_(emitter.create<host::VariableOp>(emitter.builder.getType<host::VariableType>())) {}

HostVariable::HostVariable(const HostEmitter &emitter, Value initial)
    : HostVariable(emitter, initial.getType()) {
  set(initial);
}

Expr HostVariable::get() const {
  return emitter_->expr(emitter_->create<host::GetOp>(type_, variable_));
}

void HostVariable::set(Value value) const { emitter_->create<host::SetOp>(variable_, value); }

std::string quoted(StringRef name) { return "'" + escapeBraces(name) + "'"; }

std::string inNodes(Location location, StringRef message) {
  SmallVector<StringRef> nodes = nodesOf(location);
  if (nodes.empty())
    return message.str();
  return llvm::formatv("in {0}, {1}", llvm::join(llvm::map_range(nodes, quoted), ", "), message);
}

} // namespace tenon
