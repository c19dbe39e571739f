// Which of the model's inputs and outputs make up its state (ir/State.h).
#pragma once

#include "compiler/onnx/sizes/InputShapes.h"

namespace tenon::onnx {

class Ties {
public:
  /// Refuses names that the model lacks.
  Ties(const proto::GraphProto &graph, const ImportOptions &options);

  /// What the function returns: the outputs that a run gives, and then the state's next values.
  ArrayRef<StringRef> outputs() const { return outputs_; }

  /// Moves the state's inputs to the end.
  void order(InputShapes &shapes) const;

  /// Marks the last inputs that were defined as the state's.
  void markInputs(Graph &graph) const;

  /// Once the function is whole: marks its results, and refuses one that could not be fed back.
  void markOutputs(Graph &graph) const;

private:
  struct Tie {
    StringRef input, output; ///< the output is empty if no run changes the input
  };

  std::vector<Tie> ties_; ///< in the order of the model's inputs
  SmallVector<StringRef> outputs_;
};

} // namespace tenon::onnx
