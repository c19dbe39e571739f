// Emits a host program's checks, branches, loops and variables.
#pragma once

#include "ir/builders/Expr.h"

namespace tenon {

/// What all parts of one host program emit through.
class HostEmitter {
public:
  /// The messages of the checks go to `checks`, and the first has the status `firstStatus`.
  HostEmitter(OpBuilder &builder, Value call, std::vector<std::string> &checks, int64_t firstStatus)
      : builder(builder), location(builder.getUnknownLoc()), call(call), checks_(checks),
        firstStatus_(firstStatus) {}

  template <typename Op, typename... Arguments>
  Op create(Arguments &&...arguments) const {
    return Op::create(builder, location, std::forward<Arguments>(arguments)...);
  }

  Expr expr(Value value) const { return {builder, location, value}; }
  Expr integer(int64_t number) const;
  Type addressType() const;
  Value offset(Value address, Expr bytes) const;

  /// Ends the run with `message`, as in `tenon.require`, unless `low` <= `value` <= `high`.
  void require(Expr value, Expr low, Expr high, StringRef message);

  /// Emits `ifTrue` and `ifFalse`, which may be null, as the two sides of a branch.
  void branch(Expr condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse = {}) const;

  /// Repeats `trip` until the i1 that it gives is false.
  void repeat(function_ref<Expr()> trip) const;

  OpBuilder &builder;
  Location location;
  Value call;

private:
  std::vector<std::string> &checks_;
  int64_t firstStatus_;
};

/// An i64 or an address that branches and loops may change.
class HostVariable {
public:
  HostVariable(const HostEmitter &emitter, Type type);
  HostVariable(const HostEmitter &emitter, Value initial);

  Expr get() const;
  void set(Value value) const;

private:
  const HostEmitter *emitter_;
  Type type_;
  Value variable_;
};

/// The user's text as part of a check's message, in which braces have a meaning.
std::string quoted(StringRef name);

/// A check's message, after the nodes that `location` names.
std::string inNodes(Location location, StringRef message);

} // namespace tenon
