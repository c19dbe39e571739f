// The symbols of one variant, and what the model's own requirements say about those of its inputs.
//
// A model may force a bound (a table holds 512 positions) or an equality (two inputs name one size
// differently). Formulas are immutable, so the model is then imported again with what was learnt:
// everything simplifies, and the host checks it on entry.
#pragma once

#include "compiler/Options.h"
#include "compiler/onnx/sizes/Requirements.h"

namespace tenon::onnx {

/// What schedules are chosen for, where the user does not say.
inline constexpr int64_t typicalBatch = 1, typicalLength = 128, typicalSide = 224;

class Symbols {
public:
  explicit Symbols(mlir::MLIRContext *context) : context_(context) {}

  /// Adds an open dimension of an input. All come before the first import.
  Extent declare(std::string name, const Dim &given, int64_t typical);

  /// A new symbol for a size from data, or for a counter. `typical` is clamped to the range.
  Extent create(StringRef name, int64_t min, int64_t max, int64_t typical);

  bool isOfInput(Extent symbol) const { return symbol.symbol()->number < std::ssize(inputs_); }

  /// Whether this import has any symbol.
  bool any() const { return next_ > 0; }

  /// How many it has so far, which is the next one's number.
  int64_t count() const { return next_; }

  /// `extent` with all that has been learnt about its symbols.
  Extent current(Extent extent) const;

  /// Says that every run that succeeds satisfies `relation`.
  void learn(const Relation &relation);

  /// Says that the typical sizes should satisfy `relation`.
  void prefer(const Relation &relation);

  /// Whether it was learnt that broadcasting `extent` against `other` always gives `other`.
  bool yieldsTo(Extent extent, Extent other) const;

  /// Ends an import. True if it taught something, so that another would be simpler.
  bool startOver();

  bool hasRolledLoop = false; ///< whether an import has made a loop with a symbol for its counter
  bool unrollsLoops = false;  ///< whether each loop whose trips are known is to do without one

private:
  struct Input {
    Symbol symbol;
    bool hasGivenTypical;
    std::optional<Extent> equals; ///< a formula of the other inputs' symbols
  };

  Relation current(const Relation &relation) const;
  bool isOfInputs(Extent extent) const;
  void narrow(Input &input, const Relation &relation);
  bool substitute(Extent zero);
  void learnOrder(Extent common, Extent part);
  void raiseTypicalSizes();

  mlir::MLIRContext *context_;
  std::vector<Input> inputs_;
  std::vector<std::pair<Extent, Extent>> yielding_;
  std::vector<Relation> preferred_;
  llvm::StringMap<int64_t> timesNamed_;
  int64_t next_ = 0, rounds_ = 0;
  bool hasLearnt_ = false;
};

} // namespace tenon::onnx
