#include "compiler/Manifest.h"

#include "runtime/file/ModuleFormat.h"

using llvm::json::Array;
using llvm::json::Object;

namespace tenon::manifest {
namespace {

template <typename Items, typename ToJson>
Array listOf(const Items &items, ToJson toJson) {
  Array list;
  for (const auto &item : items)
    list.push_back(toJson(item));
  return list;
}

Object portJson(const Port &port) {
  Object json{{"name", port.name}, {"dtype", port.dtype}, {"shape", Array(port.shape)}};
  if (port.limit)
    json["limit"] = *port.limit;
  return json;
}

Object argumentJson(const Argument &argument) {
  if (argument.buffer == BufferKind::Input || argument.buffer == BufferKind::Output)
    return Object{{"space", argument.buffer == BufferKind::Input ? "input" : "output"},
                  {"index", argument.index},
                  {"offset", argument.offset}};
  return Object{{"space", argument.buffer == BufferKind::Weights ? "weights" : "arena"},
                {"offset", argument.offset},
                {"bytes", argument.range.bytes}};
}

Object launchJson(const Kernel::OpenCl &step, bool canFail) {
  Array arguments = listOf(step.launch.arguments, argumentJson);
  if (canFail)
    arguments.push_back(Object{{"space", "failure"}});
  return Object{{"kernel", step.launch.kernel},
                {"global", Array{step.launch.tasks * step.workGroup}},
                {"local", Array{step.workGroup}},
                {"arguments", std::move(arguments)}};
}

Object kernelJson(const Kernel &kernel) {
  Object json{
      {"name", kernel.name},   {"kind", kernel.kind},         {"nodes", Array(kernel.nodes)},
      {"key", kernel.key},     {"schedule", kernel.schedule}, {"sparse", kernel.sparse},
      {"tuned", kernel.tuned}, {"tiles", kernel.tasks},       {"vector_width", kernel.vectorWidth},
      {"flops", kernel.flops}, {"bytes", kernel.bytes},       {"failure", kernel.failure}};
  if (const std::optional<SparseWeight> &sparsity = kernel.sparsity)
    json["sparsity"] = Object{{"weight", sparsity->weight},
                              {"density", sparsity->density},
                              {"block", Array(sparsity->block)},
                              {"reason", sparsity->reason}};
  if (kernel.openCl) {
    json["work_group"] = kernel.openCl->workGroup;
    json["launches"] = Array{launchJson(*kernel.openCl, !kernel.failure.empty())};
  }
  return json;
}

Array rangeJson(const std::array<int64_t, 2> &range) { return Array(range); }

Object variantJson(const Variant &variant) {
  Object dims;
  for (const auto &[name, size] : variant.dims)
    dims[name] = size;
  Object json{{"entry", variant.entry},
              {"features", Array(variant.features)},
              {"dims", std::move(dims)},
              {"inputs", listOf(variant.inputs, portJson)},
              {"outputs", listOf(variant.outputs, portJson)},
              {"arena_bytes", variant.arenaBytes},
              {"scratch_bytes", variant.scratchBytes},
              {"kernels", listOf(variant.kernels, kernelJson)},
              {"elided", Array(variant.elided)}};
  if (!variant.weightRanges.empty())
    json["weight_ranges"] = listOf(variant.weightRanges, rangeJson);
  if (!variant.arenaRanges.empty())
    json["arena_ranges"] = listOf(variant.arenaRanges, rangeJson);
  return json;
}

Object targetJson(const TargetInfo &target) {
  Object json{
      {"name", target.name}, {"arch", target.arch}, {"cpu", target.cpu}, {"device", target.device}};
  if (!target.prefers.empty())
    json["prefers"] = target.prefers;
  if (!target.extensions.empty())
    json["extensions"] = Array(target.extensions);
  return json;
}

} // namespace

llvm::json::Value toJSON(const Module &module) {
  return Object{{"format", format::version},   {"requires", Array()},
                {"producer", module.producer}, {"target", targetJson(module.target)},
                {"threads", module.threads},   {"variants", listOf(module.variants, variantJson)}};
}

} // namespace tenon::manifest
