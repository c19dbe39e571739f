#include "compiler/Backend.h"

namespace tenon {

std::string codeKeyOf(Operation *kernel) {
  Choice choice = choiceOf(kernel);
  std::string key = choice.key + " " + choice.schedule.str();
  if (choice.preferences.packing)
    key += " " + toSettings(*choice.preferences.packing).str();
  for (Value argument : argumentsOf(kernel)) {
    // Offsets are the launch's business, and so are the lengths of a packed weight's arrays.
    bool isOwn =
        llvm::is_contained(kernel->getOperands(), argument) || argument.getDefiningOp() == kernel;
    key += isOwn ? Layout{layoutOf(argument)->dimensions}.str() : " packed";
  }
  return key;
}

} // namespace tenon
