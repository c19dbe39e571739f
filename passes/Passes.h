// The rewrites of the graph, one to a file, by folder. compiler/Pipeline.cpp gives their order.
#pragma once

#include "ir/support/Interruption.h"
#include "ir/target/Target.h"
#include "ir/weights/Sparsity.h"

namespace tenon {

class GraphChooser; // of GraphChoice.h

//===--- folding/ -------------------------------------------------------------------------===//

/// Replaces kernels whose operands are all constant with their results.
void foldConstants(FuncOp function, ShouldStop shouldStop);

//===--- quantization/: the ops of ir/Quantization.td -------------------------------------===//

/// Keeps tensors narrow through views, gathers, max pools and concats, and erases each quantise
/// that undoes a dequantise.
void propagateQuantization(FuncOp function);

/// Turns each matmul, convolution and small sum pool of dequantised bytes into one of the bytes,
/// whose exact sums are then dequantised. The input gets the sign that `target` multiplies fastest.
void formIntegerProducts(FuncOp function, const Target &target, ShouldStop shouldStop);

/// Expects maps that are not yet fused. Folds the scales, biases and sums before a quantise into
/// one multiply-add for each input, and a ReLU or a clip into the quantise's range.
void foldRequantization(FuncOp function);

/// Turns each constant that is still dequantised into float32, and marks it with the narrow type
/// that it can be packed in.
void widenWeights(FuncOp function, ShouldStop shouldStop);

/// Leaves no f16 or bf16: their tensors hold i16, and their conversions are maps.
void lowerHalfFloats(FuncOp function, ShouldStop shouldStop);

/// Rounds the weights of matmuls and convolutions to half floats, and marks them to be packed so.
void roundWeightsToHalves(FuncOp function, ShouldStop shouldStop);

/// Leaves no quantise or dequantise: each is a map.
void lowerQuantization(FuncOp function, ShouldStop shouldStop);

//===--- compute/: the op of ir/Compute.td ------------------------------------------------===//

/// Expects no epilogues. Moves the factors of a sum of products out of the sums that they do not
/// depend on, which makes several computes of one.
void factorComputes(FuncOp function);

/// Expects no epilogues. Turns each compute that is a matmul, a convolution, a pool or a reduction
/// into that op.
void matchComputes(FuncOp function);

/// Gives each compute that reads outside an input a padded copy of it.
void padComputes(FuncOp function);

//===--- blocks/: the ops of ir/BlockQuantization.td --------------------------------------===//

/// Expects no `tenon.dequantize`, and leaves no `tenon.block_dequantize`. Matmuls and gathers read
/// such a weight in its packing for `target`, and any other op reads its floats. `int8Activations`
/// overrides what each weight allows.
void packBlockWeights(FuncOp function, const Target &target, std::optional<bool> int8Activations,
                      ShouldStop shouldStop);

/// Expects maps that are not yet fused. Makes one block matmul of those that share their input, and
/// one sum of their biases.
void fuseBlockMatmulsHorizontally(FuncOp function);

/// Expects epilogues. Makes the normalisation or the map that only a block matmul reads its
/// prologue.
void fusePrologues(FuncOp function);

//===--- graph/: simplifications and analyses ---------------------------------------------===//

/// Leaves no op whose results nothing uses.
void eliminateDeadCode(FuncOp function);

/// Moves single-element constants into the bodies that use them, and leaves no view or map that
/// changes nothing.
void elideNoOps(FuncOp function);

/// MLIR's CSE, except that it also frees the data of the weights that it finds dead.
void eliminateCommonSubexpressions(FuncOp function);

/// Expects maps that are not yet fused. Marks as exact (ir/Exactness.h) each matmul or convolution
/// whose weights are whole numbers or all of one sign, or whose result is soon compared or
/// truncated.
void findExactProducts(FuncOp function);

/// Expects maps that are not yet fused. Moves per-channel scales that follow a matmul or a
/// convolution into its constant weight, and sums the shifts into one bias.
void foldBatchNorms(FuncOp function, ShouldStop shouldStop);

/// Expects maps that are not yet fused. Makes a `tenon.normalize` of a layer or RMS normalisation
/// that is spelled out as reductions and maps.
void formNormalizations(FuncOp function);

/// Turns 1x1 convolutions into matmuls, and makes a constant operand of a matmul its B, which is
/// the one that can be packed.
void canonicalizeMatmuls(FuncOp function);

/// Turns a pool whose one window is the whole image into a reduction, which takes any layout.
void reduceGlobalPools(FuncOp function);

/// Rewrites concat(a, b, c) as concat(concat(a, b), c) where concat(a, b) exists, as in a DenseNet,
/// so that the two share memory.
void nestConcats(FuncOp function);

/// Adds channels of zeros to the input and the weight of a convolution whose channels do not fill
/// whole vectors of a GPU, such as the first of a network for RGB images.
void padChannels(FuncOp function);

/// Expects fused maps and no epilogues. Makes a `tenon.attention` of matmul, softmax and matmul.
void formAttention(FuncOp function);

/// Moves an attention's rotary embedding, and its widening of half-float keys and values, into maps
/// before it.
void unfuseAttention(FuncOp function);

/// Expects maps that are not yet fused. Where only one row of a result is used, as of the logits of
/// a prompt, has the kernels before it compute that row alone.
void hoistSlices(FuncOp function);

/// Expects epilogues. Marks each float32 weight of a matmul of few rows that half floats hold
/// exactly, to be packed in those.
void narrowWeights(FuncOp function, ShouldStop shouldStop);

/// Writes a `Sparsity` on each matmul whose weight is named in `forced` or, if `automatic`, has
/// enough zeros to consider.
Error findSparsity(FuncOp function, bool automatic, const std::map<std::string, BlockShape> &forced,
                   ShouldStop shouldStop);

/// Expects sparsity. Marks each dense matmul that Strassen's algorithm would compute accurately, as
/// ir/weights/WellScaled.h defines.
void findWellScaledWeights(FuncOp function, ShouldStop shouldStop);

/// Gives each product with a constant weight of bytes the bounds of ir/weights/WeightBounds.h, if
/// an algorithm of `target` could use them.
void boundIntegerWeights(FuncOp function, const Target &target, ShouldStop shouldStop);

//===--- fusion/ --------------------------------------------------------------------------===//

/// Fuses each map into the map that is its only user, across views too.
void fuseMaps(FuncOp function, const GraphChooser &chooser);

/// Makes each elementwise map the epilogue of a kernel whose only user it is, across views too.
void fuseEpilogues(FuncOp function, const GraphChooser &chooser);

/// Expects sparsity. Makes one matmul of the dense ones that share their A, as the projections of a
/// query, a key and a value do.
void fuseMatmulsHorizontally(FuncOp function, const GraphChooser &chooser, ShouldStop shouldStop);

/// Expects that no kernel is fused or cloned any more. Fuses the minimum and maximum that dynamic
/// quantisation needs of a tensor into the kernel that produces it, which saves reading it again.
void fuseRanges(FuncOp function, const Target &target);

//===--- tiling/: keeping activations in cache from one kernel to the next ----------------===//

/// Takes a batch of large images through the network a few at a time.
void splitBatches(FuncOp function, const Target &target, const GraphChooser &chooser);

/// Tiles an inverted bottleneck (an expansion, a depthwise convolution or a pool, and a projection)
/// by rows, and computes all three for one tile before the next.
void tileAndFuseRows(FuncOp function, const Target &target, const GraphChooser &chooser);

//===--- lowering/: applying the choices of ir/Choices.h ----------------------------------===//

/// Expects choices. Replaces each weight that has a packing with a `tenon.packed` or `tenon.bsr`.
/// A gather from the same weight, as of a tied embedding, reads its panels too.
void packWeights(FuncOp function, ShouldStop shouldStop);

/// Gives each tensor of the state (ir/State.h) its layout, and marks the outputs that can stay in
/// their inputs' memory.
void placeState(FuncOp function);

/// Expects choices. Assigns a layout to every result, such that no view needs a copy, and every
/// input of a concat and every output is written in place. It inserts copies where it must.
void alterLayouts(FuncOp function);

/// Expects layouts. Marks the activations that can lie in memory as half floats (ir/HalfStorage.h).
void storeActivationsAsHalves(FuncOp function);

/// Expects layouts. Gives every result a place; those whose live ranges are disjoint share memory.
void planMemory(FuncOp function);

} // namespace tenon
