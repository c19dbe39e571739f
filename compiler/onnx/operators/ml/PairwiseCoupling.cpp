#include "compiler/onnx/operators/ml/PairwiseCoupling.h"

#include "compiler/onnx/tensors/Bodies.h"
#include "compiler/onnx/tensors/Kernels.h"
#include "compiler/onnx/tensors/Views.h"

namespace tenon::onnx {
namespace {

/// Finds the probabilities p of one row that minimise p'Qp, by the second method of Wu, Lin and
/// Weng, "Probability estimates for multi-class classification by pairwise coupling". It stops
/// where libsvm does, so as to give the same numbers.
class Coupling {
public:
  Coupling(const Body &body, int64_t classes) : body_(body), classes_(classes) {}

  void solve() const {
    constexpr int64_t mostSweeps = 100;
    Expr zero = body_.integer(0), one = real(1);
    forEach(body_, classes_, [&](Expr i) { set(p, i, one / classes_); });
    body_.loop(zero, body_.integer(mostSweeps), one, [&](Expr, ArrayRef<Expr> error) {
      return onlyIf(error[0] >= tolerance(), error, [&] { return SmallVector<Expr>{sweep()}; });
    });
  }

private:
  enum Vector : size_t { p = 1, qp = 2 };

  double tolerance() const { return 0.005 / static_cast<double>(classes_); }
  Type element() const { return elementOf(body_.tables[0]); }
  Expr real(double x) const { return Expr::constant(body_.builder, body_.location, element(), x); }
  Expr q(Expr i, Expr j) const { return body_.read(body_.tables[0], {body_.index(0), i, j}); }
  Expr get(Vector it, Expr i) const { return body_.read(body_.tables[it], {body_.index(0), i}); }
  void set(Vector it, Expr i, Expr x) const {
    body_.write(x, body_.tables[it], {body_.index(0), i});
  }

  Expr fold(Expr initial, function_ref<Expr(Expr i, Expr before)> step) const {
    return body_.loop(
        body_.integer(0), body_.integer(classes_), initial,
        [&](Expr i, ArrayRef<Expr> before) { return SmallVector<Expr>{step(i, before[0])}; })[0];
  }

  /// Gives the error of p as it was, and improves p unless that is small enough.
  Expr sweep() const {
    Expr objective = fold(real(0), [&](Expr i, Expr sum) {
      set(qp, i, fold(real(0), [&](Expr j, Expr dot) { return dot + q(i, j) * get(p, j); }));
      return sum + get(p, i) * get(qp, i);
    });
    Expr error = fold(
        real(0), [&](Expr i, Expr most) { return maximum(most, abs(get(qp, i) - objective)); });
    onlyIf(error >= tolerance(),
           [&] { fold(objective, [&](Expr i, Expr before) { return adjust(i, before); }); });
    return error;
  }

  /// Moves p along its coordinate `i`, scales it to a sum of 1, and gives the new p'Qp.
  Expr adjust(Expr i, Expr objective) const {
    Expr step = (objective - get(qp, i)) / q(i, i), sum = 1 + step;
    objective = (objective + step * (step * q(i, i) + 2 * get(qp, i))) / sum / sum;
    set(p, i, get(p, i) + step);
    forEach(body_, classes_, [&](Expr j) {
      set(qp, j, (get(qp, j) + step * q(i, j)) / sum);
      set(p, j, get(p, j) / sum);
    });
    return objective;
  }

  const Body &body_;
  int64_t classes_;
};

} // namespace

Tensor coupleProbabilities(const Tensor &wins) {
  Extent rows = wins.extent(0);
  int64_t classes = wins.extent(1).fixed();
  Tensor q = generate(*wins.graph, wins.type, wins.shape(),
                      {wins, swapLast(wins), reduce(Combiner::Sum, wins * wins, 1)}, {},
                      [](const Body &body) {
                        return select(equal(body.index(1), body.index(2)), body.inputs[2],
                                      -(body.inputs[0] * body.inputs[1]));
                      });
  ResultType vector{q.type, {rows, classes}};
  return program(rows, q, {vector, vector},
                 [&](const Body &body) { Coupling(body, classes).solve(); })[0];
}

} // namespace tenon::onnx
