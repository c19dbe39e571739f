"""The operators of ai.onnx.ml, in the files that scikit-learn's, XGBoost's and LightGBM's
converters write, and in literal cases for what those leave out."""

import functools

import numpy as np
import pytest
from onnx import numpy_helper
from sklearn import ensemble, impute, linear_model, neural_network, preprocessing, svm, tree
from sklearn.pipeline import make_pipeline

import tenon
from tenon.models.reference import run_reference
from tests.onnx.harness import apply, close, floats, integers, refusal, same, single

pytestmark = pytest.mark.filterwarnings("ignore")

ML = {"domain": "ai.onnx.ml"}
FEATURES = 6
NAN = np.nan


@functools.cache
def samples(classes, missing=False):
    """Rows and their targets, which are numbers if there are no `classes`."""
    random = np.random.default_rng(classes)
    x = random.standard_normal((300, FEATURES)).astype(np.float32)
    y = x[:, 0] * x[:, 1] + x[:, 2] + random.standard_normal(len(x)) / 2
    if missing:
        x[random.random(x.shape) < 0.1] = NAN
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return x, y


def from_sklearn(estimator, x, y):
    import skl2onnx

    return skl2onnx.to_onnx(estimator.fit(x[:150], y[:150]), x[:1], target_opset=18)


def from_booster(library, classes, x, y):
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    kind = "Classifier" if classes else "Regressor"
    types = [("X", FloatTensorType([None, FEATURES]))]
    if library == "xgboost":
        import xgboost

        booster = getattr(xgboost, "XGB" + kind)(n_estimators=11, max_depth=4, n_jobs=1)
        return onnxmltools.convert_xgboost(booster.fit(x[:150], y[:150]), initial_types=types)
    import lightgbm

    booster = getattr(lightgbm, "LGBM" + kind)(n_estimators=11, n_jobs=1, verbose=-1)
    return onnxmltools.convert_lightgbm(booster.fit(x[:150], y[:150]), initial_types=types)


def check_rows(model, x, target):
    module = tenon.compile(model, target=target)
    names = [output.name for output in model.graph.output]
    expected = run_reference(model, {"X": x}, names)
    for rows in (len(x), 1, 0):
        for name, actual in zip(names, module(x[:rows]), strict=True):
            close(actual, expected[name][:rows])


ESTIMATORS = {
    "logistic": (2, linear_model.LogisticRegression()),
    "multinomial": (3, make_pipeline(preprocessing.StandardScaler(), linear_model.SGDClassifier())),
    "ridge": (0, make_pipeline(preprocessing.Normalizer(), linear_model.Ridge())),
    "perceptron": (3, neural_network.MLPClassifier((8,), max_iter=5, random_state=0)),
    "svc": (2, svm.SVC(kernel="poly")),
    "svc-votes": (4, svm.SVC(kernel="sigmoid", decision_function_shape="ovo")),
    "svc-probabilities": (4, svm.SVC(probability=True, random_state=0)),
    "svr": (0, svm.SVR()),
    "one-class": (0, svm.OneClassSVM()),
    "tree": (3, tree.DecisionTreeClassifier(random_state=0)),
    # An even count of trees, so that votes tie.
    "forest": (2, ensemble.RandomForestClassifier(20, random_state=0)),
    "forest-classes": (19, ensemble.ExtraTreesClassifier(10, random_state=0)),
    "boosted": (2, ensemble.GradientBoostingClassifier(n_estimators=9)),
    "boosted-classes": (3, ensemble.GradientBoostingClassifier(n_estimators=9)),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn(target, name):
    classes, estimator = ESTIMATORS[name]
    x, y = samples(classes)
    check_rows(from_sklearn(estimator, x, y * 3 + 1), x, target)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestRegressor(5, random_state=0),
        make_pipeline(impute.SimpleImputer(), preprocessing.Binarizer(), linear_model.Ridge()),
    ],
    ids=["forest", "imputer"],
)
def test_missing_values(target, estimator):
    x, y = samples(0, missing=True)
    check_rows(from_sklearn(estimator, x, y), x, target)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosters(target, library, classes):
    x, y = samples(classes, missing=True)
    check_rows(from_booster(library, classes, x, y), x, target)


def test_a_string_label_comes_as_its_position():
    x, y = samples(3)
    estimator = linear_model.LogisticRegression()
    model = from_sklearn(estimator, x, np.array(["pear", "apple", "fig"])[y])
    module = tenon.compile(model)
    labels, probabilities = module(x)
    assert list(estimator.classes_[labels]) == list(estimator.predict(x))
    same(probabilities, estimator.predict_proba(x), rtol=1e-4)
    assert tenon.verify(model, module, inputs=[x]).passed


def stump(mode="BRANCH_LEQ", **changes):
    """One split of feature 0 at 1, which gives 10 if it holds and else 20."""
    lists = {
        "nodes_modes": [mode, "LEAF", "LEAF"],
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [1.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [10.0, 20.0],
    }
    return {**ML, "n_targets": 1, **lists, **changes}


@pytest.mark.parametrize("nan_is_true", [0, 1])
@pytest.mark.parametrize(
    ("mode", "holds"),
    [
        ("LEQ", np.less_equal),
        ("LT", np.less),
        ("GTE", np.greater_equal),
        ("GT", np.greater),
        ("EQ", np.equal),
        ("NEQ", np.not_equal),
    ],
)
def test_every_comparison_at_its_edges(mode, holds, nan_is_true):
    dtype = np.float64 if nan_is_true else np.float32
    one = dtype(1)
    x = np.array([[-np.inf, -0.0, np.nextafter(one, 0), 1, np.nextafter(one, 2), np.inf, NAN]]).T
    attributes = stump("BRANCH_" + mode, nodes_missing_value_tracks_true=[nan_is_true, 0, 0])
    y = apply("native", "TreeEnsembleRegressor", x.astype(dtype), **attributes)
    same(y, np.where(holds(x, 1) | (np.isnan(x) & bool(nan_is_true)), 10, 20))


@pytest.mark.parametrize("function", ["MIN", "MAX", "AVERAGE"])
def test_a_target_without_a_vote_is_its_base(target, function):
    attributes = stump(n_targets=2, target_ids=[0, 1], target_weights=[10.0, -20.0])
    attributes |= {"aggregate_function": function, "base_values": [1.0, 2.0]}
    y = apply(target, "TreeEnsembleRegressor", floats([[0], [5]]), **attributes)
    same(y, [[11, 2], [1, -18]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "a tree has a cycle"),
        ({"nodes_truenodeids": [7, 0, 0]}, "tree 0 has no node 7"),
        ({"nodes_featureids": [3, 0, 0]}, "a split's feature is 3"),
        ({"nodes_values": [1.0]}, "'nodes_values' has 1 entries, but needs 3"),
        ({"target_ids": [0, 4]}, "a leaf's target is 4"),
    ],
)
def test_a_damaged_tree_is_refused(changes, message):
    graph, outputs = single("TreeEnsembleRegressor", floats([[0]]), **stump(**changes))
    assert message in refusal(graph.model(*outputs))


@pytest.mark.parametrize(
    ("classes", "weights", "labels", "scores"),
    [
        ([0, 0], [0.25, 0.75], [3, 7], [[0.75, 0.25], [0.25, 0.75]]),
        ([0, 0], [0.25, -1.0], [7, 3], [[-0.25, 0.25], [1, -1]]),
        ([1, 1], [0.25, 0.75], [3, 7], [[0, 0.25], [0, 0.75]]),
        ([0, 1], [0.25, 0.25], [3, 7], [[0.25, 0], [0, 0.25]]),
    ],
)
def test_two_classes(classes, weights, labels, scores):
    lists = stump(target_ids=classes, target_weights=weights, classlabels_int64s=[3, 7])
    del lists["n_targets"]
    attributes = {name.replace("target_", "class_"): value for name, value in lists.items()}
    found = apply("native", "TreeEnsembleClassifier", floats([[0], [5]]), outputs=2, **attributes)
    same(found[0], labels)
    same(found[1], scores)


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"])
def test_post_transforms(target, transform):
    weights = {"coefficients": np.eye(3).ravel().tolist(), "intercepts": [0.0] * 3}
    x = floats([[0.1, 0.3, 0.9], [0.7, 0 if transform == "SOFTMAX_ZERO" else 0.5, 0.2]])
    attributes = {**ML, **weights, "classlabels_ints": [7, 8, 9], "post_transform": transform}
    graph, outputs = single("LinearClassifier", x, outputs=2, **attributes)
    labels, scores = graph.run(*outputs, target=target)
    same(labels, [9, 7])
    close(scores, run_reference(graph.model(*outputs), graph.feeds, outputs)[outputs[1]])


def test_encoders(target):
    x = floats(2.5, NAN, -0.0, 7, -1)
    pairs = {"keys_floats": [NAN, 0.0, 2.5, -1.0], "values_int64s": [1, 2, 3, 4]}
    same(apply(target, "LabelEncoder", x, **ML, **pairs), [3, 1, 2, -1, 4])
    pairs = {"keys_tensor": integers(5, 2**40), "values_tensor": floats(0.5, 1.5)}
    pairs = {name: numpy_helper.from_array(array) for name, array in pairs.items()}
    y = apply(target, "LabelEncoder", integers(2**40, 0, 5), **ML, **pairs, default_float=9.0)
    same(y, [1.5, 9, 0.5])
    hot = apply(target, "OneHotEncoder", floats(4, 9), **ML, cats_int64s=[3, 4])
    same(hot, [[0, 1], [0, 0]])
    with pytest.raises(tenon.TenonError, match="none of the known categories"):
        apply(target, "OneHotEncoder", floats(4, 9), **ML, cats_int64s=[3, 4], zeros=0)


def test_features_are_padded_or_cut_to_their_widths(target):
    parts = integers([[1, 2, 3]]), integers([[4]])
    same(apply(target, "FeatureVectorizer", *parts, **ML, inputdimensions=[2, 2]), [[1, 2, 4, 0]])
