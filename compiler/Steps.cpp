#include "compiler/Steps.h"

#include "ir/ControlFlow.h"
#include "schedules/gpu/Launches.h"

namespace tenon {

SmallVector<Operation *> kernelsOf(FuncOp function) {
  SmallVector<Operation *> kernels;
  for (FuncOp reached : functionsFrom(function))
    llvm::copy_if(llvm::make_pointer_range(reached.front()), std::back_inserter(kernels), isKernel);
  return kernels;
}

SmallVector<KernelStep> stepsOf(FuncOp function) {
  SmallVector<KernelStep> steps;
  for (Operation *kernel : kernelsOf(function)) {
    steps.push_back({kernel, false});
    if (gpu::hasSecondLaunch(kernel))
      steps.push_back({kernel, true});
  }
  return steps;
}

} // namespace tenon
