// The tensors that a module keeps from one run to the next, on its device.
//
// Each lies with its `outerAxis` outermost, so a longer tensor starts with the bytes of a shorter
// one. A run writes either to a second buffer, or in place after what it overwrites was saved. So
// nothing is lost until `commit`.
#pragma once

#include "runtime/Module.h"
#include "runtime/OwnedOutput.h"

namespace tenon::runtime {

/// Whoever calls any of its methods holds a `StateLock`.
class State {
public:
  /// Fails if the module has no state.
  explicit State(std::shared_ptr<Module> module);

  std::shared_ptr<State> copy() const;
  void reset();
  int64_t length() const;
  void truncate(int64_t length);
  /// False while a first run is still to decide the tensor's shape.
  bool isSet(size_t index) const { return tensors.at(index).status == Tensor::Set; }
  /// These two convert from and to row-major elements on the host.
  void write(size_t index, const TenonTensor &given);
  void read(size_t index, OwnedOutput &into) const;

  /// Has `state` ready for a run of `variant` on `inputs`, or fails. It is null for a module that
  /// has none.
  static void prepare(State *state, const Module &module, const Variant &variant, Tensors inputs);
  TenonTensor view(size_t index) const;

  /// These give the memory of a tensor's next value, as TenonMemory's `output` and `update` do.
  TenonTensor replace(size_t index, const int64_t *shape, MemoryBudget &budget);
  TenonTensor update(size_t index, const int64_t *shape, ByteRange written, MemoryBudget &budget);

  /// One of these ends each run. With `onlyPrepared`, the other tensors are rolled back.
  void commit(bool onlyPrepared);
  void rollBack();

  const std::shared_ptr<Module> module;

private:
  friend class StateLock;

  struct Tensor {
    const TensorSpec *spec = nullptr; ///< in the variant of the latest run
    /// `Zeros` have the shape that the inputs of a first run gave them, until one succeeds.
    enum { Unset, Zeros, Set } status = Unset;
    enum { Unchanged, Replaced, Updated } change = Unchanged;
    std::vector<int64_t> shape, nextShape;
    size_t bytes = 0, nextBytes = 0;
    std::unique_ptr<Buffer> buffer;
    std::unique_ptr<Buffer> spare;    ///< for a next value, or for the bytes in `saved`
    std::unique_ptr<Buffer> outgrown; ///< which the run may still read
    ByteRange saved{};
  };

  void makeRoom(std::unique_ptr<Buffer> &buffer, size_t bytes, const TensorSpec &spec,
                MemoryBudget &budget) const;
  void fillWithZeros(Tensor &tensor, Tensors inputs) const;
  Tensor &beginChange(size_t index, const int64_t *shape);

  std::vector<Tensor> tensors;
  std::atomic<bool> isLocked = false;
};

/// Fails unless `index` is that of one of the model's own tensors.
void checkStateIndex(const Variant &variant, size_t index);

/// The sole use of a state, which may be null. It fails, and does not wait, if that is taken.
class StateLock {
public:
  explicit StateLock(std::shared_ptr<State> state = nullptr);
  StateLock(const StateLock &) = delete;
  ~StateLock() { release(); }

  void release();
  State *get() const { return state.get(); }
  State *operator->() const { return state.get(); }

private:
  std::shared_ptr<State> state;
};

} // namespace tenon::runtime
