#include "ir/target/Dots.h"

#include "ir/support/Invariant.h"

namespace tenon {
namespace {

bool has(const Target &target, StringRef feature) {
  return llvm::is_contained(target.features, feature);
}

/// In multiply-adds of float32. Those without VNNI were measured on Zen 3.
std::optional<DotCost> costOnX86(Dot dot, const Target &target, bool isUnsigned) {
  if (hasVnni(target)) {
    bool isThere = dot == Dot::Int16 || (dot == Dot::Int8 && isUnsigned);
    return isThere ? std::optional(DotCost{1, 4, 0}) : std::nullopt;
  }
  if (dot == Dot::Int16)
    return DotCost{1.28, 1, 1};
  if (dot == Dot::Maddubs && isUnsigned)
    return DotCost{2.05, 1, 2};
  if (dot == Dot::MaddubsTwice && isUnsigned)
    return DotCost{3.3, 1, 3};
  return std::nullopt;
}

std::optional<DotCost> costOnArm(Dot dot, const Target &target) {
  if (dot == Dot::Mmla && has(target, "i8mm"))
    return DotCost{2, 3, 2};
  if (dot == Dot::Int8 && has(target, "dotprod"))
    return DotCost{1, 3, 0};
  if (dot == Dot::Mull && !has(target, "dotprod"))
    return DotCost{2, 4, 6};
  return std::nullopt;
}

} // namespace

DotFormat formatOf(Dot dot) {
  switch (dot) {
  case Dot::Int8:
    return {.depth = 4};
  case Dot::Int16:
    return {.depth = 2, .valueBytes = 2};
  case Dot::Maddubs:
    return {.depth = 4, .isBounded = true};
  case Dot::MaddubsTwice:
    return {.depth = 4, .words = 2, .isBounded = true};
  case Dot::Mmla:
    return {.depth = 8, .rows = 2};
  case Dot::Mull:
    return {.depth = 2};
  case Dot::Int32:
    return {.depth = 1, .valueBytes = 4};
  case Dot::None:
    break;
  }
  reportBug("only a dot product has a format");
}

std::optional<DotCost> costOf(Dot dot, const Target &target, bool isUnsigned) {
  std::optional<DotCost> cost;
  // AVX has no 256-bit integers without AVX2, nor AVX-512 small ones without BW.
  bool isX86 = target.arch == "x86_64" &&
               (target.lanes == 4 || has(target, target.lanes == 8 ? "avx2" : "avx512bw"));
  bool isCpu = target.device == Device::Cpu;
  if (isCpu && isX86)
    cost = costOnX86(dot, target, isUnsigned);
  else if (isCpu && target.arch == "aarch64" && !isUnsigned)
    cost = costOnArm(dot, target);
  else if (dot == (isCpu && target.arch == "wasm32" ? Dot::Int16 : Dot::Int32))
    cost = DotCost{dot == Dot::Int16 ? 1.2 : 2, 1, 1};
  if (cost)
    cost->cycles /= target.machine.fmasPerCycle;
  return cost;
}

bool hasVnni(const Target &target) {
  return target.device == Device::Cpu && has(target, target.lanes == 16 ? "avx512vnni" : "avxvnni");
}

bool isDotFeature(std::string_view feature) {
  return llvm::is_contained({"avxvnni", "avx512vnni", "dotprod", "i8mm"}, feature);
}

} // namespace tenon
