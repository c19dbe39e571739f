#include "compiler/onnx/operators/Operators.h"

namespace tenon::onnx {

ArrayRef<Family> allFamilies() {
  static const Family families[] = {
      arithmeticOperators(),  mathOperators(),        activationOperators(),
      generatorOperators(),   shapeOperators(),       gatherOperators(),
      selectionOperators(),   reductionOperators(),   normalizationOperators(),
      productOperators(),     convolutionOperators(), transposedConvolutionOperators(),
      poolOperators(),        scatterOperators(),     resizeOperators(),
      samplingOperators(),    attentionOperators(),   recurrentOperators(),
      controlFlowOperators(), sequenceOperators(),    quantizationOperators(),
      lossOperators(),        signalOperators(),      randomOperators(),
      optimizerOperators(),   featureOperators(),     linearModelOperators(),
      treeOperators(),        microsoftOperators(),   tensorExpressionOperators(),
  };
  return families;
}

const Operator *findOperator(StringRef name) {
  static const llvm::StringMap<const Operator *> byName = [] {
    llvm::StringMap<const Operator *> all;
    for (const Family &family : allFamilies())
      for (const Operator &it : family.operators)
        all[it.name] = &it;
    return all;
  }();
  return byName.lookup(name);
}

} // namespace tenon::onnx
