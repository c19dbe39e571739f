// One function for each format of ir/weights/Packing.h, which lays a weight out in it.
#pragma once

#include "ir/builders/GraphBuilder.h"
#include "ir/weights/Packing.h"
#include "ir/weights/WeightMatrix.h"
#include "ir/weights/WinogradAxis.h"

namespace tenon {

/// These give the data of a `tenon.packed`.
Value packData(const GraphBuilder &graph, const WeightMatrix &matrix, const PanelPacking &packing);
Value packData(const GraphBuilder &graph, const WeightMatrix &matrix,
               const WinogradPacking &packing, ConvOp conv);
Value packData(const GraphBuilder &graph, const WeightMatrix &matrix, const DotPacking &packing);

/// Gives a `tenon.bsr` of `type`.
Value packBsr(const GraphBuilder &graph, Type type, const WeightMatrix &matrix,
              const BsrPacking &packing);

template <typename T>
Value flatConstant(const GraphBuilder &graph, std::vector<T> elements) {
  // An array with nothing in it would have no address.
  elements.resize(std::max<size_t>(elements.size(), 1));
  Type element = std::is_same_v<T, float> ? Type(graph.builder.getF32Type())
                                          : graph.builder.getIntegerType(sizeof(T) * 8);
  auto type = tensorOf({std::ssize(elements)}, element);
  return createConstant(graph.builder, graph.location, type, std::move(elements));
}

} // namespace tenon
