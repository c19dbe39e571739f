// Surviving fork. The child has none of the other threads, and any lock may be held for good.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace tenon::runtime {

/// Differs between a process and its descendants.
uint32_t forkCount();

/// State with threads or locks, made on first use. A child abandons its parent's without
/// destroying it, and makes its own.
template <typename State>
class PerProcess {
public:
  PerProcess() = default;
  PerProcess(const PerProcess &) = delete;
  ~PerProcess() {
    if (Slot *current = slot.load(); isOurs(current))
      delete current;
  }

  template <typename... Arguments>
  State &get(const Arguments &...arguments) {
    Slot *current = slot.load(std::memory_order_acquire);
    if (isOurs(current)) [[likely]]
      return current->state;
    std::unique_ptr<Slot> fresh(new Slot{forkCount(), State(arguments...)});
    if (slot.compare_exchange_strong(current, fresh.get()))
      current = fresh.release();
    return current->state;
  }

private:
  struct Slot {
    uint32_t forks;
    State state;
  };

  static bool isOurs(const Slot *slot) { return slot && slot->forks == forkCount(); }

  std::atomic<Slot *> slot = nullptr;
};

} // namespace tenon::runtime
