// The operators that Tenon imports. Each is one function, and one row in its family's table.
#pragma once

#include "compiler/onnx/Node.h"
#include "compiler/onnx/sizes/Requirements.h"
#include "compiler/onnx/sizes/Values.h"
#include "compiler/onnx/tensors/Indexing.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Known.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {

inline constexpr int64_t newestOpset = 29;

struct Operator {
  StringRef name; ///< after its domain and a dot, unless that is ONNX's own
  std::function<Results(const Node &)> import;
  StringRef known; ///< the inputs that must be known at compile time
  StringRef note;  ///< any other limit, for docs/operators.md
};

struct Family {
  StringRef title;
  std::vector<Operator> operators;
};

Family activationOperators();
Family arithmeticOperators();
Family attentionOperators();
Family controlFlowOperators();
Family convolutionOperators();
Family featureOperators();
Family gatherOperators();
Family generatorOperators();
Family linearModelOperators();
Family lossOperators();
Family mathOperators();
Family microsoftOperators();
Family normalizationOperators();
Family optimizerOperators();
Family poolOperators();
Family productOperators();
Family quantizationOperators();
Family randomOperators();
Family recurrentOperators();
Family reductionOperators();
Family resizeOperators();
Family samplingOperators();
Family scatterOperators();
Family selectionOperators();
Family sequenceOperators();
Family shapeOperators();
Family signalOperators();
Family tensorExpressionOperators();
Family transposedConvolutionOperators();
Family treeOperators();

ArrayRef<Family> allFamilies();

/// Null if it is not supported.
const Operator *findOperator(StringRef name);

} // namespace tenon::onnx
