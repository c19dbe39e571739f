#include "schedules/cpu/Algorithms.h"

#include "ir/target/Dots.h"
#include "schedules/Description.h"
#include "schedules/cpu/blocks/BlockMatmul.h"
#include "schedules/cpu/conv/Winograd.h"

#include "schedules/model/Costs.h"

namespace tenon {

ArrayRef<const CpuAlgorithm *> cpuAlgorithms() {
  static const std::vector<const CpuAlgorithm *> all = [] {
    std::vector<const CpuAlgorithm *> list{
        &vectorMap(),     &plainLoops(),     &tiledMatmul(),       &strassenMatmul(),
        &gemv(),          &directConv(),     &winogradConv(),      &slidingWindow(),
        &rowReduction(),  &fusedAttention(), &sparseAlongTokens(), &sparseAlongFeatures(),
        &vectorProgram(), &planarWindow(),   &winogradLine(),      &winogradOnline(),
        &loopNest()};
    list.push_back(&winogradConv(Dot::Int16));
    for (Dot dot : {Dot::None, Dot::Int8, Dot::Int16, Dot::Maddubs})
      list.push_back(&blockMatmul(dot));
    for (Dot dot : allDots)
      list.insert(list.end(), {&tiledMatmul(dot), &directConv(dot), &integerDepthwise(dot),
                               &integerSparse(dot)});
    return list;
  }();
  return all;
}

std::string nameWith(StringRef algorithm, Dot dot) {
  return dot == Dot::None ? algorithm.str() : (algorithm + "_" + stringifyDot(dot)).str();
}

void generateKernel(Kernel &kernel) {
  Schedule schedule = choiceOf(kernel.op).schedule;
  const CpuAlgorithm *algorithm = algorithmNamed(cpuAlgorithms(), schedule.name);
  // A batch, groups and heads make tasks whatever the schedule says, and however small they are.
  Target alone = kernel.target.withThreads(1);
  double cycles = algorithm->estimate({kernel.op, alone}, schedule).time.cycles();
  if (!kernel.symbols.empty())
    kernel.mostTasks = tasksAtRunTime(kernel.target, cycles, flopsOf(kernel.op));
  else if (!repaysThreads(kernel.target, cycles))
    kernel.mostTasks = 1;
  algorithm->generate(kernel, schedule);
  kernel.finish();
}

} // namespace tenon
