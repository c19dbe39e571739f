// The graph rewrites, one to a file, in the order in which compiler/Pipeline.cpp runs them.
#pragma once

#include "ir/support/Error.h"
#include "ir/support/Interruption.h"
#include "ir/weights/Sparsity.h"

namespace tenon {

/// Leaves no op whose results nothing uses.
void eliminateDeadCode(FuncOp function);

/// Replaces kernels whose operands are all constant with their results.
void foldConstants(FuncOp function, ShouldStop shouldStop);

/// Moves single-element constants into the bodies that use them, and leaves no view or map that
/// changes nothing.
void elideNoOps(FuncOp function);

/// Leaves no two ops that compute the same thing.
void eliminateCommonCode(FuncOp function);

/// Expects maps that are not yet fused. Moves per-channel scales that follow a matmul or a
/// convolution into its constant weight, and sums the shifts into one bias.
void foldBatchNorms(FuncOp function, ShouldStop shouldStop);

/// Expects maps that are not yet fused. Makes a `tenon.normalize` of a layer or RMS normalisation
/// that is spelled out as reductions and maps.
void formNormalizations(FuncOp function);

/// Turns convolutions whose windows are single pixels into matmuls, and leaves a constant operand
/// of a matmul on its right, where it can be packed.
void canonicalizeProducts(FuncOp function);

/// Turns a pool whose one window is the whole image into a reduction, which takes any layout.
void reduceGlobalPools(FuncOp function);

/// Makes a concat that extends an earlier one take that one whole, so that both share memory.
void nestConcats(FuncOp function);

/// Merges each map into the map that alone uses it, across views too.
void fuseMaps(FuncOp function);

/// Expects fused maps and no epilogues. Makes a `tenon.attention` of matmul, softmax and matmul.
void formAttention(FuncOp function);

/// Makes each elementwise map the epilogue of a kernel that only it uses, across views too.
void fuseEpilogues(FuncOp function);

/// Writes a `Sparsity` on each matmul whose weight is named in `forced` or, if `automatic`, has
/// enough zeros to consider.
Error findSparsity(FuncOp function, bool automatic, const std::map<std::string, BlockShape> &forced,
                   ShouldStop shouldStop);

/// Expects sparsity. Makes one matmul of the dense ones that share their left operand, as a query,
/// a key and a value do.
void mergeProducts(FuncOp function, ShouldStop shouldStop);

/// Takes a batch of large images through the network a few at a time.
void splitBatches(FuncOp function, int64_t threads);

/// Computes a large image, the depthwise convolution or pool that reads it, and the projection
/// after that, one band of rows at a time.
void bandRows(FuncOp function, int64_t threads);

/// Expects sparsity. Marks each dense matmul whose weight is even, as ir/weights/WellScaled.h
/// defines.
void findEvenWeights(FuncOp function, ShouldStop shouldStop);

/// Expects choices. Replaces each weight that has a packing with a `tenon.packed` or `tenon.bsr`.
void packWeights(FuncOp function, ShouldStop shouldStop);

/// Expects choices. Gives every result a layout, such that every operand of a kernel has one, and
/// every input of a concat and every output is written in place. It adds copies where it must.
void alterLayouts(FuncOp function);

/// Expects layouts. Gives every result a place; those that are never live together share memory.
void planMemory(FuncOp function);

} // namespace tenon
