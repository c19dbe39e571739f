// The `tenon` dialect. Ops.td has its ops, and Attributes.td its attributes.
#ifndef TENON_DIALECT
#define TENON_DIALECT

include "mlir/IR/DialectBase.td"

def Tenon_Dialect : Dialect {
  let name = "tenon";
  let cppNamespace = "::tenon";
  let description = [{
    A model is a `func.func` whose body is a straight list of these ops on tensors,
    whose extents are numbers or formulas of symbols (Extent.h). Elements are i8, i16, i32, i64, f32 or f64. Signedness lives in the scalar ops, a
    boolean is an i8 of 0 or 1, and a half float is its bits in an i16.

    Scalar bodies hold a closed set of ops, which every back end and the constant folder know:
    - `arith`: constant, add, sub, mul, div, rem (integers only), neg, min and max (`minimumf` and
      `maximumf` for floats), and, or, xor, shifts, cmp, select, ext, trunc, conversions, bitcast;
    - `math`: absf, copysign, floor, ceil, roundeven, sqrt, and on f32 alone exp, erf and tanh;
    - `scf`: for (over i64) and if;
    - `tenon`: index, extent, read, write, check.
    A body must be defined for all inputs: whoever builds it guards divisions, shifts, conversions
    from float, and the indices of reads and writes.

    What the passes find out or decide is kept in discardable attributes named `tenon.*`.
    VerifyAttributes.cpp lists them, and checks each against the op that carries it.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"];

  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
    void registerExtents();

    /// For the ops of the other .td files.
    using Dialect::addOperations;

    /// The formulas of the context's open extents.
    FormulaTable &formulas() { return *formulas_; }

  private:
    std::shared_ptr<FormulaTable> formulas_;
  }];
}

#endif
