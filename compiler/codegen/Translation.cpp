#include "compiler/codegen/Translation.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

namespace tenon {

void loadKernelDialects(mlir::MLIRContext &context) {
  context.loadDialect<mlir::LLVM::LLVMDialect, mlir::vector::VectorDialect,
                      mlir::cf::ControlFlowDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

Expected<std::unique_ptr<llvm::Module>> translate(mlir::ModuleOp code, llvm::LLVMContext &context) {
  // LLVM's `fma` would call the C library on a target without the instruction.
  mlir::IRRewriter rewriter(code.getContext());
  code.walk([&](mlir::math::FmaOp fma) {
    rewriter.setInsertionPoint(fma);
    rewriter.replaceOpWithNewOp<mlir::LLVM::FMulAddOp>(fma, fma.getA(), fma.getB(), fma.getC());
  });

  mlir::LLVMTypeConverter types(code.getContext());
  mlir::RewritePatternSet patterns(code.getContext());
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::populateFuncToLLVMConversionPatterns(types, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::ub::populateUBToLLVMConversionPatterns(types, patterns);
  mlir::LLVMConversionTarget target(*code.getContext());
  target.addLegalOp<mlir::ModuleOp>();
  mlir::ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = mlir::DialectConversionFoldingMode::Never;

  std::unique_ptr<llvm::Module> module;
  if (succeeded(mlir::applyFullConversion(code, target, std::move(patterns), config)))
    module = mlir::translateModuleToLLVMIR(code, context, "tenon");
  if (!module)
    return fail(Fault::Bug, "the generated code holds an op that does not translate to LLVM IR");
  return module;
}

} // namespace tenon
