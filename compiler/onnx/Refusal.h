// How the importer gives up on a model.
#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <string>

namespace tenon::proto {
class NodeProto;
} // namespace tenon::proto

namespace tenon::onnx {

/// Unlike the rest of the compiler, the importer throws, since nearly every step of an operator can
/// find the model at fault. `importOnnx` catches. Never refuse inside a scalar body, where MLIR's
/// frames may be on the stack.
struct Refusal {
  std::string text;

  /// The outermost node that it has passed through. The text names the innermost.
  const proto::NodeProto *node = nullptr;

  /// Whether it holds at any sizes, so that a branch or a loop need try nothing else.
  bool isFinal = false;
};

/// `format` is as for llvm::formatv.
template <typename... Values>
[[noreturn]] void refuse(const char *format, const Values &...values) {
  throw Refusal{llvm::formatv(format, values...).str()};
}

template <typename... Values>
void require(bool condition, const char *format, const Values &...values) {
  if (!condition)
    refuse(format, values...);
}

} // namespace tenon::onnx
