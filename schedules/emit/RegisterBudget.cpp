#include "schedules/emit/RegisterBudget.h"

namespace tenon {
namespace {

bool hasManyRegisters(const Target &target) {
  return target.device == Device::Cpu && target.registers >= 32;
}

bool isRoomy(const MicroKernel &micro, const Target &target) {
  if (multipliesByLane(micro, target))
    return holdsStepsOfA(micro, target);
  // A multiply-add's temporaries are free for most of a step.
  int64_t spare = std::max<int64_t>(spareRegisters(target) - micro.multiplyAdd.temporaries, 0);
  return micro.registers(target) + spare <= target.registers;
}

} // namespace

int64_t spareRegisters(const Target &target) { return hasManyRegisters(target) ? 3 : 0; }

bool multipliesByLane(const MicroKernel &micro, const Target &target) {
  // Neon is told by its registers, so that tests can run the same loops on any machine.
  bool isNeon = hasManyRegisters(target) && target.lanes == 4;
  return isNeon && (micro.multiplyAdd.operand.isF32() || micro.multiplyAdd.dot == Dot::Int8);
}

bool holdsStepsOfA(const MicroKernel &micro, const Target &target) {
  // Where B passes through, it is loaded in pairs.
  int64_t ofB = micro.rows < micro.vectors ? 2 : micro.vectors;
  int64_t accumulators = micro.rows * micro.vectors * micro.partials;
  return multipliesByLane(micro, target) &&
         accumulators + micro.rows + ofB + spareRegisters(target) <= target.registers;
}

int64_t mostDefaultRows(MicroKernel micro, const Target &target) {
  while (micro.rows > 1 && !isRoomy(micro, target))
    --micro.rows;
  return micro.rows;
}

} // namespace tenon
